/* Private to conf/: the index of a profile's rules, and how it is built. matcher.c searches it.
 *
 * Each host pattern has a site for each scheme and port. A site has four trees of path segments: for allow
 * rules, deny rules, what presets withhold and quiet rules. The last three are in lower case. If any rule
 * asks, a fifth tree has the allow rules in lower case. */
#pragma once

#include "conf/judging/rule_url.h"
#include "conf/judging/tcp_hosts.h"

enum {
    TREE_FOLDED = RULE_QUIET + 1
};

struct entry {
    struct rule *rule;
    bool is_alternate; /* the rule is here by a normalization of its path, not by the literal path */
};

struct branch {
    struct branch *any; /* the child for "*"; the named ones are in the matcher's table */
    bool has_named_children;
    VECTOR(struct entry) entries;
};

struct site {
    enum scheme scheme;
    uint16_t port;
    const struct rule *some_allow_rule;
    const struct rule *some_deny_rule;
    bool has_body_rules;
    struct branch trees[TREE_FOLDED + 1]; /* by effect */
};

struct host_pattern {
    VECTOR(struct site *) sites;
    VECTOR(const struct credential *) credentials;
};

struct matcher {
    struct arena arena;
    struct table hosts;    /* by name; the key of "*.example.com" is ".example.com" */
    struct table children; /* by parent and segment */
    struct table credentials_seen;
    bool has_wildcard_hosts;
    bool has_passthrough;
    bool has_tunnels;
    bool has_body_rules;
    bool has_folded_trees;
    bool has_quiet_rules;
    const struct rule *open_rule;     /* or NULL */
    const struct rule *answered_rule; /* takes the place of `open_rule` within `answers` */
    struct table answers;             /* by scope; see scope.h */
    struct tcp_hosts tcp_hosts;
    uint8_t ports[(UINT16_MAX + 1) / 8]; /* a bit for each port that a rule allows for HTTP or TLS */
};

struct matcher *matcher_new(void);
void matcher_free(struct matcher *matcher);
/* The rule must outlive the matcher. If its host is an address, that is added to its `addresses`. Fails if
 * the rule conflicts with an earlier one. */
bool matcher_add(struct matcher *matcher, struct rule *rule, const struct rule_url *parsed,
                 enum rule_effect effect, struct error *error);
/* Call this once all of a profile's rules are added, with those that allow. */
void matcher_finish(struct matcher *matcher, const rule_vector *allow);
/* For --learn and --ask: this rule takes every request that no rule allows or denies. */
void matcher_set_open_rule(struct matcher *matcher, const struct rule *rule);
/* What is in this scope, and would be a question under --ask, passes without one. */
void matcher_add_answer(struct matcher *matcher, struct slice scope);
/* For matcher_visit_credentials(). */
void matcher_add_credential(struct matcher *matcher, const struct rule_url *parsed,
                            const struct credential *credential);

static inline struct site *host_pattern_find_site(const struct host_pattern *pattern,
                                                  const struct origin *origin) {
    vector_each (site, &pattern->sites)
        if ((*site)->scheme == origin->scheme && (*site)->port == origin->port)
            return *site;
    return NULL;
}

static inline bool site_is_tunnel(const struct site *site, const struct rule *rule) {
    return site->scheme == SCHEME_TCP || rule->is_passthrough;
}
