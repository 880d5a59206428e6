/* Which rule decides a request. The cost depends on the request, not on the number of rules. */
#pragma once

#include "base/url.h"
#include "conf/judging/tcp_hosts.h"
#include "conf/model/policy.h"
#include "conf/model/reason.h"

enum {
    RULE_SEGMENT_LIMIT = 64,
    METHOD_LIMIT = 32,
};

enum rule_effect {
    RULE_ALLOW,
    RULE_DENY,
    RULE_WITHHOLD, /* a preset's refusal, which a policy's rule for that very path lifts */
};

struct verdict {
    enum reason reason;      /* REASON_NONE: allowed */
    const struct rule *rule; /* the one that decided, or came closest; may be NULL on a refusal */
};

struct matcher *matcher_new(void);
void matcher_free(struct matcher *matcher);
/* The rule must outlive the matcher. One whose host is an address gains that in its `addresses`.
 * Fails for a tie with an earlier rule. */
struct rule_url;
bool matcher_add(struct matcher *matcher, struct rule *rule, const struct rule_url *parsed,
                 enum rule_effect effect, struct error *error);

/* For --learn: this rule takes every request that no rule allows or denies. */
void matcher_open(struct matcher *matcher, const struct rule *rule);
/* Whether a request gets the same credentials and checks under both. */
bool rules_treat_alike(const struct rule *a, const struct rule *b);
/* Upper case only, since servers differ on whether "delete" is DELETE. */
bool method_is_valid(struct slice method);
bool rule_has_method(const struct rule *rule, struct slice method);

/* Judges the method and URL. Addresses are for guard.h. */
struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url);
/* Whether any request to this origin, or to this host, could be allowed. */
struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin);
struct verdict matcher_judge_host(const struct matcher *matcher, const struct host *host);
bool matcher_uses_port(const struct matcher *matcher, uint16_t port); /* for HTTP or TLS */

/* For tcp://, or for https:// under `tls: passthrough`. REASON_NO_RULE if the origin has no such rule. Any
 * deny rule for the host and port refuses, since it could not be kept inside. */
struct verdict matcher_judge_tunnel(const struct matcher *matcher, const struct origin *origin);
bool matcher_has_passthrough(const struct matcher *matcher);
bool matcher_has_tunnels(const struct matcher *matcher); /* of either kind */
const struct tcp_hosts *matcher_tcp_hosts(const struct matcher *matcher);

/* A matcher can also serve just to find credentials by host. The second is true if the host has any. */
void matcher_add_credential(struct matcher *matcher, const struct rule_url *parsed,
                            const struct credential *credential);
bool matcher_visit_credentials(const struct matcher *matcher, const struct host *host,
                               void (*visit)(const struct credential *credential, void *context),
                               void *context);
