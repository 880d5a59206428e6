/* Requests to Vault or OpenBao, set up from the policy's `vault` and, where that is silent, their variables.
 */
#pragma once

#include "conf/model/policy.h"
#include "proxy/common/json.h"

/* The time limit covers all of one client's requests. NULL on error. */
struct vault_client *vault_client_new(const struct vault_settings *settings, struct error *error);
void vault_client_free(struct vault_client **client);
#define AUTO_VAULT __attribute__((cleanup(vault_client_free)))

/* The policy's value, else BAO_NAME's, else VAULT_NAME's; NULL if that is missing or empty. */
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
/* Returns false, with what the status means. */
bool vault_explain(const struct vault_reply *reply, struct error *error);
/* Whether Vault could not answer, as opposed to saying no. */
bool vault_is_out(const struct vault_reply *reply);
