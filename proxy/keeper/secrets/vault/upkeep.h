/* The keeper's work for Vault that no request waits for: revoking leases, and keeping the token alive. */
#pragma once

#include "proxy/keeper/secrets/fetch/jobs.h"
#include "proxy/keeper/secrets/vault/lease.h"

struct upkeep *upkeep_new(struct event_base *base, struct jobs *jobs);
/* Also revokes what an earlier proxy left. */
void upkeep_use_policy(struct upkeep *upkeep, const struct policy *policy);
/* Takes the lease, which may be NULL. */
void upkeep_revoke(struct upkeep *upkeep, const struct policy *policy, struct lease *lease);
void upkeep_note_fetch(struct upkeep *upkeep); /* the token may have changed */
void upkeep_log_out(struct upkeep *upkeep);
void upkeep_free(struct upkeep *upkeep);
