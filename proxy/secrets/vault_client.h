/* Requests to Vault, set up from the policy's `vault` and, where that is silent, the VAULT_* variables. */
#pragma once

#include "conf/policy.h"

#include <jansson.h>

/* The time limit covers all of one client's requests. NULL on error. */
struct vault_client *vault_client_new(const struct vault_settings *settings, struct error *error);
void vault_client_free(struct vault_client *client);
const char *vault_address(const struct vault_settings *settings);
/* The file that the token comes from, or NULL if it comes from VAULT_TOKEN. */
const char *vault_token_file(const struct vault_settings *settings, struct arena *arena);

struct vault_reply {
    unsigned status;
    json_t *body; /* NULL if it is not JSON; belongs to the client until its next request */
};

/* `path` follows /v1/. Any status counts as success here. */
bool vault_get(struct vault_client *client, const char *path, struct vault_reply *reply, struct error *error);
