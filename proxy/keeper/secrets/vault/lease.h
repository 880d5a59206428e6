/* Vault's leases. Each is recorded on disk before its value is used: STATE/leases/NAME holds {"version": 1,
 * "vault": ADDRESS, "namespace": NAME, "lease_id": ID}. The proxy that uses the lease keeps the file locked,
 * so a file that is not locked is abandoned and its lease is to be revoked. All but the first two functions
 * block. */
#pragma once

#include "proxy/keeper/secrets/vault/session.h"

struct lease {
    char *id;
    char *path;
    int lock;
    uint64_t token_serial;
    uint64_t first_ms;
    bool is_renewable;
};

bool leases_may_be_abandoned(const struct policy *policy);
void lease_abandon(struct lease *lease); /* frees it; its file stays, for a later sweep */

/* Records the lease that Vault's reply has issued. If that fails, it revokes the lease and returns NULL. */
struct lease *lease_record(const struct policy *policy, struct vault_client *client,
                           const struct vault_token *token, const json_t *reply, struct error *error);
/* If a revocation fails, these log that and leave the file for a later sweep. lease_revoke() always frees the
 * lease. */
bool lease_revoke(const struct policy *policy, struct lease *lease);
bool leases_revoke_abandoned(const struct policy *policy);
