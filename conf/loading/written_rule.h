/* A rule as written in a policy or a preset. It becomes one `struct rule` or, with `preset`, several. */
#pragma once

#include "conf/loading/loader.h"

enum preset_access {
    ACCESS_UNSET,
    ACCESS_READ,
    ACCESS_WRITE,
};

struct written_rule {
    struct rule rule;
    const struct node *url;
    const struct node *preset;
    const struct node *placeholder;
    struct secret *secret;
    struct auth auth;
    bool has_auth;
    struct quota quota;
    const struct body_rules *bodies[BODY_MCP + 1];
    bool is_from_flag;
    bool is_mirror; /* its URL comes from the settings of the caller's package tool */
    /* In a policy, these narrow the rule's preset. conf/presets/presets.h says what they mean in a preset. */
    enum preset_access access;
    const struct node *repos;
    struct aws_limits aws;
};

extern const struct shape allow_shape;
extern const struct shape deny_shape;

bool written_rule_read(struct loader *loader, const struct node *node, enum rule_effect effect,
                       struct written_rule *written);
/* Makes a rule for this URL, and adds it to the profile that is being read. */
bool written_rule_add(struct loader *loader, const struct written_rule *written, const char *url,
                      enum rule_effect effect);
value_reader read_access; /* enum preset_access */

static inline bool written_rule_has_aws_limits(const struct written_rule *written) {
    return written->aws.accounts.count || written->aws.buckets.count || written->aws.operations.count;
}
