/* Requests to Vault or OpenBao. Settings come from the policy's `vault` or else from the VAULT_* and BAO_*
 * variables. */
#pragma once

#include "conf/model/policy.h"
#include "proxy/common/json.h"

/* Returns NULL on error. One time limit, which starts here, covers all of the client's requests. */
struct vault_client *vault_client_new(const struct vault_settings *settings, struct error *error);
void vault_client_free(struct vault_client **client);
#define AUTO_VAULT __attribute__((cleanup(vault_client_free)))

/* Returns the policy's value, or else that of the variable BAO_NAME, or else of VAULT_NAME. Returns NULL if
 * the result is missing or empty. */
const char *vault_setting(const char *from_policy, const char *name);
const char *vault_address(const struct vault_settings *settings);
/* The file that the token comes from; NULL if it comes from a variable or a login. */
const char *vault_token_file(const struct vault_settings *settings, struct arena *arena);

struct vault_reply {
    unsigned status; /* 0 if there was none */
    json_t *body;    /* NULL if it is not JSON; belongs to the client until its next request */
};

/* `path` is the part after /v1/. The request is a POST of `body`, which is JSON, or a GET if that is empty.
 * Returns true if Vault answered, with whatever status. */
bool vault_call(struct vault_client *client, struct slice token, const char *path, struct slice body,
                struct vault_reply *reply, struct error *error);
/* Sets the error to what the reply's status means, and returns false. */
bool vault_explain(const struct vault_reply *reply, struct error *error);
/* Whether Vault could not answer, as opposed to saying no. */
bool vault_is_out(const struct vault_reply *reply);
