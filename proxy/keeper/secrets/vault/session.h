/* The Vault token that all fetches share. It comes from a file, a variable or a login, and is renewed when
 * due. These functions block, except for vault_session_due(). */
#pragma once

#include "proxy/keeper/secrets/vault/client.h"

struct vault_token {
    struct buffer text;
    uint64_t serial;  /* changes with the token; a lease ends with the token that got it */
    uint64_t ends_at; /* by clock_now(); UINT64_MAX if it never does, or that is unknown */
    bool is_outage;   /* after a failure: Vault could not answer, as opposed to refusing */
};

bool vault_session_token(const struct policy *policy, struct vault_client *client, struct vault_token *token,
                         struct error *error);
/* Call this after a 403, which may mean that the token was revoked. Returns true if `token` has been replaced
 * with another to try. */
bool vault_session_recover(const struct policy *policy, struct vault_client *client,
                           struct vault_token *token);
/* Returns when vault_session_maintain() should next be called, or UINT64_MAX if never. */
uint64_t vault_session_due(void);
void vault_session_maintain(const struct policy *policy);
/* Forgets the token, and revokes it if it came from our own login. */
void vault_session_end(const struct policy *policy);
