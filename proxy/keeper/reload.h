/* Loads a proxy's policy and opens its audit file, at the start and on a reload. A failure changes
 * nothing. */
#pragma once

#include "proxy/keeper/keeper.h"

/* A node's proxy needs no source. */
bool reload_first(struct keeper *keeper, const struct policy_source *source, struct error *error);
/* Reads the policy file again, records that in the audit log, and applies the result to the sessions. */
bool reload_from_file(struct keeper *keeper, struct error *error);
/* On a node, does that if the cluster offers another policy. */
void reload_if_offered(struct keeper *keeper);
/* Reads the policy file again and does no more. A retired proxy calls this to follow its successor. */
bool reload_quietly(struct keeper *keeper, struct error *error);
/* Loads the text of the current policy again, with the grants that the sessions have at present. */
bool reload_grants(struct keeper *keeper, struct error *error);
/* The same, with one more rule, which only allows. policy_edit.h describes the arguments. */
bool reload_with_rule(struct keeper *keeper, const char *profile, const char *rule, struct error *error);

/* Fetches a shared proxy's secrets, so that a missing one is logged now and not at the first request. */
void reload_fetch_ahead(struct keeper *keeper);

/* If the log has been moved or deleted, starts a new one. */
void reload_audit_file(struct keeper *keeper);
