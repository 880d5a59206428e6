/* The names of accounts in the ledger. They are the same under every policy and in every release. */
#pragma once

#include "proxy/common/digest.h"
#include "proxy/keeper/session.h"

struct digest identity_of_secret(struct keeper_config *config, const struct secret *secret);
/* `session` is the tenant's, or NULL if it has none. */
struct digest identity_of_rule(struct slice tenant, const struct session *session, const struct quota *quota);
struct digest identity_of_sandbox(const struct session *session);

/* The rule's quota that has this quota_name(), or NULL. */
const struct quota *identity_find_quota(struct keeper_config *config, struct slice name);
