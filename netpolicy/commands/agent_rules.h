/* What `agent` adds to the policy of its private proxy. */
#pragma once

#include "netpolicy/agent/import.h"
#include "netpolicy/commands/request.h"

bool agent_rules_add(struct request *request, const struct import *import, struct error *error);
/* After a failed launch: if the cause is that the agent has no key, this lists the ways to give one instead.
 */
void agent_rules_explain(const struct request *request, const struct agent *agent, struct error *error);
