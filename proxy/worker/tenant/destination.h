/* Judging a connection by where it leads, before anything is known of what it will carry. */
#pragma once

#include "conf/judging/matcher.h"
#include "proxy/worker/tenant/tenant.h"

/* Whether, in a sandbox, this is the sandbox itself: its name, loopback, or a name below localhost. */
bool destination_is_own(const struct host *host);
/* The host that an address stands for inside a sandbox; else the address itself. */
void destination_name(const struct tenant *tenant, const struct address *address, struct host *host);
/* REASON_NO_RULE if no tcp:// rule has the host and port. Otherwise the origin becomes the rule's. */
struct verdict destination_judge_tcp(const struct tenant *tenant, struct origin *origin);
/* Whether HTTP or TLS could be allowed there. Sets the likelier scheme. */
struct verdict destination_judge_web(const struct tenant *tenant, struct origin *origin);
