/* What a rule allows inside a request's body. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

enum {
    PATTERN_LIMIT = 256
};

struct mcp_argument {
    const char *name; /* "*" for all that are not named */
    string_vector patterns;
};

struct mcp_tool {
    const char *name; /* a pattern */
    bool limits_arguments;
    VECTOR(struct mcp_argument) arguments;
};

struct body_rules {
    enum body_kind {
        BODY_GIT,
        BODY_GRAPHQL,
        BODY_MCP
    } kind;
    const char *text;      /* all of it, for comparing */
    string_vector names;   /* patterns of the refs that may be pushed, or of mutations */
    string_vector deletes; /* and of those that may be deleted */
    VECTOR(struct mcp_tool) tools;
    string_vector fields;   /* of GraphQL, which pass although a preset withholds them */
    string_vector withheld; /* the rest of those that it withholds */
};

bool body_rules_withhold(const struct body_rules *rules, struct slice field);

/* "*" is any run of characters. */
bool patterns_match_name(const string_vector *patterns, struct slice name);
bool pattern_matches_name(const char *pattern, struct slice name);
/* "*" is a run of letters, digits and . _ + -, so that it cannot take in a second address or leave a host's
 * name.
 * "**" is any run. Unless the pattern is just that, the value may have no ".." that the pattern has not. */
bool pattern_matches_value(const char *pattern, struct slice value);
