/* Vault's leases. Each is on disk before its value is used: STATE/leases/NAME holds {"version": 1, "vault":
 * ADDRESS, "namespace": NAME, "lease_id": ID}. Its proxy keeps the file locked, so one that is not locked is
 * to be revoked. All but the first two of these block. */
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
void lease_abandon(struct lease *lease); /* frees it, and leaves its file */

/* From the reply that issued it. NULL on error, and it is then revoked. */
struct lease *lease_record(const struct policy *policy, struct vault_client *client,
                           const struct vault_token *token, const json_t *reply, struct error *error);
/* These log a failure, and leave the file for another time. The first frees the lease. */
bool lease_revoke(const struct policy *policy, struct lease *lease);
bool leases_revoke_abandoned(const struct policy *policy);
