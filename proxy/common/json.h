/* Small conveniences around jansson. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

void json_cleanup(json_t **value);
#define AUTO_JSON __attribute__((cleanup(json_cleanup)))

json_t *json_read(struct slice text, size_t flags); /* NULL if it is not JSON */
void json_append(struct buffer *out, const json_t *value);
void json_print(const json_t *value);        /* as one line of printable ASCII */
struct slice json_text(const json_t *value); /* empty unless it is a string */
/* Follows the keys, which end with NULL. */
json_t *json_find(const json_t *value, ...) __attribute__((sentinel));
void json_wipe_when_freed(void);
