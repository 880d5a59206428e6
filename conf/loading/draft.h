/* Private to conf/: a rule as written, in a policy or in a preset. */
#pragma once

#include "conf/judging/matcher.h"
#include "conf/loading/loader.h"

enum preset_access {
    ACCESS_UNSAID,
    ACCESS_READ,
    ACCESS_WRITE,
};

struct draft {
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
    /* On a policy's rule these narrow its preset. On a preset's own, see presets.h. */
    enum preset_access access;
    const struct node *repos;
    struct aws_limits aws;
    bool is_mirror; /* the caller's own settings named it */
};

bool draft_read(struct loader *loader, const struct node *node, enum rule_effect effect, struct draft *draft);
bool draft_add(struct loader *loader, const struct draft *draft, const char *url, enum rule_effect effect);
value_reader read_access; /* enum preset_access */

/* Adds the rules that a draft with `preset` stands for. */
bool preset_add(struct loader *loader, struct draft *draft);
/* Reads NAME or NAME=VALUE. */
value_reader read_placeholder;

value_reader read_accounts; /* string_vector */
value_reader read_buckets;  /* string_vector */
/* Equal limits give the same object. */
const struct aws_limits *aws_limits_intern(struct loader *loader, const struct aws_limits *limits);
static inline bool draft_has_aws_limits(const struct draft *draft) {
    return draft->aws.accounts.count || draft->aws.buckets.count || draft->aws.operations.count;
}

value_reader read_client_certificate; /* const struct credential * */
extern const struct shape certificate_shape;

/* Their slot is the draft. */
value_reader read_git;
value_reader read_graphql;
value_reader read_mcp;
extern const struct shape git_shape;
extern const struct shape graphql_shape;
extern const struct shape mcp_shape;
