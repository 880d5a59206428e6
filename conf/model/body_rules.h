/* What a rule allows inside a request's body. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

enum {
    PATTERN_LIMIT = 256
};

struct mcp_argument {
    const char *name; /* "*" stands for each argument that no other entry names */
    string_vector patterns;
};

struct mcp_tool {
    const char *name; /* a pattern */
    bool asks;
    bool limits_arguments;
    VECTOR(struct mcp_argument) arguments;
};

struct body_rules {
    enum body_kind {
        BODY_GIT,
        BODY_GRAPHQL,
        BODY_MCP
    } kind;
    const char *text;      /* the rules as one text, to compare and to show */
    string_vector names;   /* patterns of the refs that may be pushed, or of mutations */
    string_vector deletes; /* patterns of the refs that may be deleted */
    VECTOR(struct mcp_tool) tools;
    string_vector asked;         /* patterns of the refs, mutations or tools that a person must approve */
    string_vector asked_deletes; /* the same, for refs that are being deleted */
    string_vector fields;        /* GraphQL fields that pass although a preset withholds them */
    string_vector withheld;      /* GraphQL fields that stay withheld */
};

bool body_rules_withhold(const struct body_rules *rules, struct slice field);

static inline bool body_rules_ask(const struct body_rules *rules) {
    return rules && (rules->asked.count || rules->asked_deletes.count);
}

/* In a pattern for a name, "*" is any run of characters. */
bool patterns_match_name(const string_vector *patterns, struct slice name);
bool pattern_matches_name(const char *pattern, struct slice name);
/* For `asked`: some servers take "Main" for "main". */
bool pattern_matches_name_in_any_case(const char *pattern, struct slice name);
bool patterns_match_name_in_any_case(const string_vector *patterns, struct slice name);
/* In a pattern for a value, "*" is a run of letters, digits and . _ + -, so that it cannot take in a second
 * address or leave a host's name.
 * "**" is any run. A value with ".." matches only a pattern that has ".." too, or that is just "**". */
bool pattern_matches_value(const char *pattern, struct slice value);
