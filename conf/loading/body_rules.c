#include "conf/loading/body_rules.h"

#include "conf/loading/values.h"

static bool read_pattern(struct loader *loader, const struct node *node, void *slot) {
    return read_text(loader, node, slot) &&
           (strlen(node->text) <= PATTERN_LIMIT ||
            reject(loader, node, "a pattern has at most %d characters", PATTERN_LIMIT));
}

static bool read_listed_pattern(struct loader *loader, const struct node *node, void *slot) {
    const char *pattern = NULL;
    if (!read_pattern(loader, node, &pattern))
        return false;
    vector_push(loader->arena, (string_vector *)slot, pattern);
    return true;
}

static bool read_patterns(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_listed_pattern, slot);
}

static bool read_ref(struct loader *loader, const struct node *node, void *slot) {
    return read_listed_pattern(loader, node, slot) &&
           (strncmp(node->text, "refs/", 5) == 0 ||
            reject(loader, node, "a ref is written in full, as in refs/heads/%s", node->text));
}

static bool read_refs(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_ref, slot);
}

static bool read_deletes(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    bool takes_all = false;
    if (node->kind != NODE_TEXT || !boolean_parse(slice_of(node->text), &takes_all))
        return read_refs(loader, node, &rules->deletes);
    rules->deletes = takes_all ? rules->names : rules->deletes;
    return true;
}

static bool read_arguments(struct loader *loader, const struct node *node, void *slot) {
    struct mcp_tool *tool = slot;
    if (node->kind != NODE_MAPPING)
        return reject(loader, node, "arguments must be a mapping of `name: pattern`");
    tool->limits_arguments = true;
    for (size_t i = 0; i < node->children.count; i += 2) {
        struct mcp_argument argument = {0};
        if (!read_text(loader, node->children.items[i], &argument.name) ||
            !read_patterns(loader, node->children.items[i + 1], &argument.patterns))
            return false;
        vector_push(loader->arena, &tool->arguments, argument);
    }
    return true;
}

static const struct key tool_keys[] = {
    {"name", read_pattern, offsetof(struct mcp_tool, name)},
    {"arguments", read_arguments, 0, &(const struct shape){SHAPE_NAMED, .item = &texts_shape}},
    {0},
};

static bool read_tool(struct loader *loader, const struct node *node, void *slot) {
    struct mcp_tool tool = {0};
    if (!(node->kind == NODE_TEXT ? read_pattern(loader, node, &tool.name)
                                  : read_mapping(loader, node, "a tool", tool_keys, &tool)))
        return false;
    vector_push(loader->arena, &((struct body_rules *)slot)->tools, tool);
    return tool.name || reject(loader, node, "the tool needs a `name`");
}

static bool read_tools(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_tool, slot);
}

static const struct key git_keys[] = {
    {"push", read_refs, offsetof(struct body_rules, names), &texts_shape},
    {"delete", read_deletes, 0, &texts_shape},
    {0},
};
static const struct key graphql_keys[] = {
    {"mutations", read_patterns, offsetof(struct body_rules, names), &texts_shape},
    {"fields", read_texts, offsetof(struct body_rules, fields), &texts_shape},
    {0},
};
static const struct key mcp_keys[] = {{"tools", read_tools, 0, LIST_OF(SHAPE_TEXT_OR_MAPPING, tool_keys)},
                                      {0}};

const struct shape git_shape = {SHAPE_MAPPING, git_keys};
const struct shape graphql_shape = {SHAPE_MAPPING, graphql_keys};
const struct shape mcp_shape = {SHAPE_MAPPING, mcp_keys};

static bool read_kind(struct loader *loader, const struct node *node, enum body_kind kind, const char *what,
                      const struct key *keys, const struct body_rules **slot) {
    struct body_rules *rules = arena_new(loader->arena, sizeof *rules);
    *rules = (struct body_rules){
        .kind = kind,
        .text = arena_format(loader->arena, "%s %s", what, node_as_json(&loader->scratch, node))};
    *slot = rules;
    return read_mapping(loader, node, what, keys, rules);
}

bool read_git(struct loader *loader, const struct node *node, void *slot) {
    return read_kind(loader, node, BODY_GIT, "git", git_keys, slot);
}

bool read_graphql(struct loader *loader, const struct node *node, void *slot) {
    return read_kind(loader, node, BODY_GRAPHQL, "graphql", graphql_keys, slot);
}

bool read_mcp(struct loader *loader, const struct node *node, void *slot) {
    return read_kind(loader, node, BODY_MCP, "mcp", mcp_keys, slot);
}
