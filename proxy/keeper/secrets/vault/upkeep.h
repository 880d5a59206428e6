/* The keeper's work for Vault that no request waits for: revoking leases, and keeping the token alive. */
#pragma once

#include "proxy/keeper/secrets/fetch/jobs.h"
#include "proxy/keeper/secrets/vault/lease.h"

struct upkeep *upkeep_new(struct event_base *base, struct jobs *jobs);
/* If the policy uses Vault, this also starts to revoke the leases that an earlier proxy abandoned. */
void upkeep_use_policy(struct upkeep *upkeep, const struct policy *policy);
/* Takes the lease, which may be NULL, and revokes it in the background. */
void upkeep_revoke(struct upkeep *upkeep, const struct policy *policy, struct lease *lease);
void upkeep_note_fetch(struct upkeep *upkeep); /* sets the renewal timer, as the token may have changed */
void upkeep_log_out(struct upkeep *upkeep);
void upkeep_free(struct upkeep *upkeep);
