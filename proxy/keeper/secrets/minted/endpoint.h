/* What the backends that ask a token endpoint have in common. */
#pragma once

#include "proxy/common/json.h"
#include "proxy/keeper/secrets/fetch/backend.h"

#define FORM_HEADERS "Content-Type: application/x-www-form-urlencoded\r\nAccept: application/json\r\n"

void form_add(struct buffer *form, struct slice name, struct slice value);
void form_encode(struct buffer *out, struct slice text);
void append_joined(struct buffer *out, const string_vector *words); /* with spaces between */

/* Sends a POST, and returns the reply as a JSON object, whatever its status. Returns NULL if there was no
 * reply. */
json_t *endpoint_post(struct fetch *fetch, const char *url, struct slice headers, struct slice body);
/* Sets the fetch's value from this key of the reply, and its lifetime. It fails if `reply` is NULL, keeping
 * the error of endpoint_post(). */
bool endpoint_take_token(struct fetch *fetch, const char *url, const json_t *reply, const char *key);
/* Appends a JWT, signed with RS256. `claims` is a JSON object. */
bool jwt_sign(struct slice claims, struct slice key_pem, struct buffer *out, struct error *error);
