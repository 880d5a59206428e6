/* Which rule decides a request. The cost depends on the request, not on the number of rules. */
#pragma once

#include "base/url.h"
#include "conf/policy.h"
#include "conf/reason.h"

enum {
    RULE_SEGMENT_LIMIT = 64,
    METHOD_LIMIT = 32,
};

enum rule_effect {
    RULE_ALLOW,
    RULE_DENY,
};

struct verdict {
    enum reason reason;      /* REASON_NONE: allowed */
    const struct rule *rule; /* the one that decided, or came closest; may be NULL on a refusal */
};

struct matcher *matcher_new(void);
void matcher_free(struct matcher *matcher);
/* The rule must outlive the matcher. One whose host is an address gains that in its `addresses`.
 * Fails for a bad URL, and for a tie with an earlier rule. */
bool matcher_add(struct matcher *matcher, struct rule *rule, enum rule_effect effect, struct error *error);

/* Upper case only, since servers differ on whether "delete" is DELETE. */
bool method_is_valid(struct slice method);
bool rule_has_method(const struct rule *rule, struct slice method);

/* Judges the method and URL. Addresses are for conf/guard.h. */
struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url);
/* Whether any request to this origin, or to this host, could be allowed. */
struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin);
struct verdict matcher_judge_host(const struct matcher *matcher, const struct host *host);
bool matcher_uses_port(const struct matcher *matcher, uint16_t port);

/* Calls `visit` for the credentials of all rules for this host. True if there are any. */
bool matcher_visit_credentials(const struct matcher *matcher, const struct host *host,
                               void (*visit)(const struct credential *credential, void *context),
                               void *context);
