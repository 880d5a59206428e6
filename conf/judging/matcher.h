/* Which rule decides a request. The cost depends on the request, not on the number of rules. */
#pragma once

#include "base/url.h"
#include "conf/judging/tcp_hosts.h"
#include "conf/model/policy.h"
#include "conf/model/reason.h"

struct verdict {
    enum reason reason;      /* REASON_NONE: allowed */
    const struct rule *rule; /* the rule that decided or came closest; may be NULL on a refusal */
};

/* Whether no rule allows it, and so it is a question. */
static inline bool verdict_is_unlisted(struct verdict verdict) {
    return !verdict.reason && verdict.rule->asks == ASK_UNLISTED;
}

/* Judges the method and URL. guard.h judges the address. */
struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url);
/* Whether any request to this origin, or to this host, could be allowed. */
struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin);
struct verdict matcher_judge_host(const struct matcher *matcher, const struct host *host);
bool matcher_uses_port(const struct matcher *matcher, uint16_t port); /* for HTTP or TLS */

/* For tcp://, or for https:// under `tls: passthrough`. REASON_NO_RULE if the origin has no such rule. Any
 * deny rule for the host and port refuses the tunnel, since the proxy could not enforce it in there. */
struct verdict matcher_judge_tunnel(const struct matcher *matcher, const struct origin *origin);
/* For a tcp:// origin to which matcher_judge_tunnel() gave REASON_NO_RULE. Under --ask it is a question,
 * unless it could go round a rule for HTTP or a deny rule. */
struct verdict matcher_judge_unlisted_tunnel(const struct matcher *matcher, const struct origin *origin);
/* Whether an allow rule has this origin; if `needs_wildcard`, one with a * in its host. */
bool matcher_lists_origin(const struct matcher *matcher, const struct origin *origin, bool needs_wildcard);
/* Whether the host has a deny rule under another scheme or port, which holds here only while no rule allows.
 */
bool matcher_denies_elsewhere(const struct matcher *matcher, const struct origin *origin);
bool matcher_reads_bodies_at(const struct matcher *matcher, const struct origin *origin);
bool matcher_has_passthrough(const struct matcher *matcher);
bool matcher_has_tunnels(const struct matcher *matcher); /* tcp:// or passthrough */
const struct tcp_hosts *matcher_tcp_hosts(const struct matcher *matcher);

/* Visits each credential that matcher_add_credential() gave this host. False if there is none. */
bool matcher_visit_credentials(const struct matcher *matcher, const struct host *host,
                               void (*visit)(const struct credential *credential, void *context),
                               void *context);
