/* The token that all fetches share: read from its file or had by a login, and renewed. These block. */
#pragma once

#include "proxy/keeper/secrets/vault/client.h"

struct vault_token {
    struct buffer text;
    uint64_t serial;  /* changes with the token; a lease ends with the token that got it */
    uint64_t ends_at; /* by clock_now(); UINT64_MAX if it never does, or that is unknown */
    bool is_outage;   /* after a failure */
};

bool vault_session_token(const struct policy *policy, struct vault_client *client, struct vault_token *token,
                         struct error *error);
/* After a 403, which may mean a revoked token: true if there is now another to try. */
bool vault_session_recover(const struct policy *policy, struct vault_client *client,
                           struct vault_token *token);
/* When vault_session_maintain() should next be called; UINT64_MAX if never. Does not block. */
uint64_t vault_session_due(void);
void vault_session_maintain(const struct policy *policy);
/* Revokes a token that a login gave. */
void vault_session_end(const struct policy *policy);
