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
    return read_pattern(loader, node, slot) &&
           (strncmp(node->text, "refs/", 5) == 0 ||
            reject(loader, node, "a ref is written in full, as in refs/heads/%s", node->text));
}

/* A ref or a mutation, written alone or as a mapping. */
struct item {
    const char *pattern;
    bool asks;
};

static const struct key ref_keys[] = {
    {"ref", read_ref, offsetof(struct item, pattern)},
    {"ask", read_boolean, offsetof(struct item, asks)},
    {0},
};
static const struct key mutation_keys[] = {
    {"name", read_pattern, offsetof(struct item, pattern)},
    {"ask", read_boolean, offsetof(struct item, asks)},
    {0},
};

struct item_list {
    const char *what;
    const struct key *keys; /* the first is the pattern's */
    string_vector *allowed;
    string_vector *asked;
};

static bool read_item(struct loader *loader, const struct node *node, void *slot) {
    const struct item_list *list = slot;
    struct item item = {0};
    if (!(node->kind == NODE_MAPPING ? read_mapping(loader, node, list->what, list->keys, &item)
                                     : list->keys->read(loader, node, &item.pattern)))
        return false;
    if (!item.pattern)
        return reject(loader, node, "%s needs a `%s`", list->what, list->keys->name);
    vector_push(loader->arena, list->allowed, item.pattern);
    if (item.asks)
        vector_push(loader->arena, list->asked, item.pattern);
    return true;
}

static bool read_pushes(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    return read_each(loader, node, read_item,
                     &(struct item_list){"a ref", ref_keys, &rules->names, &rules->asked});
}

static bool read_deletes(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    bool takes_all = false;
    if (node->kind != NODE_TEXT || !boolean_parse(slice_of(node->text), &takes_all))
        return read_each(loader, node, read_item,
                         &(struct item_list){"a ref", ref_keys, &rules->deletes, &rules->asked_deletes});
    rules->deletes = takes_all ? rules->names : rules->deletes;
    return true;
}

static bool read_mutations(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    return read_each(loader, node, read_item,
                     &(struct item_list){"a mutation", mutation_keys, &rules->names, &rules->asked});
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
    {"ask", read_boolean, offsetof(struct mcp_tool, asks)},
    {0},
};

static void add_tool(struct loader *loader, struct body_rules *rules, struct mcp_tool tool) {
    vector_push(loader->arena, &rules->tools, tool);
    if (tool.asks)
        vector_push(loader->arena, &rules->asked, tool.name);
}

static bool read_tool(struct loader *loader, const struct node *node, void *slot) {
    struct mcp_tool tool = {0};
    if (!(node->kind == NODE_TEXT ? read_pattern(loader, node, &tool.name)
                                  : read_mapping(loader, node, "a tool", tool_keys, &tool)))
        return false;
    add_tool(loader, slot, tool);
    return tool.name || reject(loader, node, "the tool needs a `name`");
}

static bool read_tools(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_tool, slot);
}

static void allow_by_asking(struct loader *loader, struct body_rules *rules, const char *pattern) {
    if (rules->kind == BODY_MCP) {
        add_tool(loader, rules, (struct mcp_tool){.name = pattern, .asks = true});
        return;
    }
    vector_push(loader->arena, &rules->names, pattern);
    vector_push(loader->arena, &rules->asked, pattern);
}

static bool read_asked_pattern(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    const char *pattern = NULL;
    if (!(rules->kind == BODY_GIT ? read_ref : read_pattern)(loader, node, &pattern))
        return false;
    allow_by_asking(loader, rules, pattern);
    return true;
}

/* `ask` is true, for all that the mapping lists, or is a list of its own. It is read after that of the
 * mapping, and if there is none, true stands for any name. */
static bool read_ask(struct loader *loader, const struct node *node, void *slot) {
    struct body_rules *rules = slot;
    bool asks = false;
    if (node->kind != NODE_TEXT || !boolean_parse(slice_of(node->text), &asks))
        return node->kind == NODE_EMPTY ? expect_text(loader, node)
                                        : read_each(loader, node, read_asked_pattern, rules);
    if (asks && !rules->names.count && !rules->tools.count)
        allow_by_asking(loader, rules, rules->kind == BODY_GIT ? "refs/*" : "*");
    if (asks)
        vector_push(loader->arena, &rules->asked, "*");
    for (size_t i = 0; asks && i < rules->tools.count; i++)
        rules->tools.items[i].asks = true;
    return true;
}

static const struct key git_keys[] = {
    {"push", read_pushes, 0, LIST_OF(SHAPE_TEXT_OR_MAPPING, ref_keys)},
    {"ask", read_ask, 0, &texts_shape},
    {"delete", read_deletes, 0, &(const struct shape){SHAPE_LIST, .item = &(const struct shape){SHAPE_ANY}}},
    {0},
};
static const struct key graphql_keys[] = {
    {"mutations", read_mutations, 0, LIST_OF(SHAPE_TEXT_OR_MAPPING, mutation_keys)},
    {"ask", read_ask, 0, &texts_shape},
    {"fields", read_texts, offsetof(struct body_rules, fields), &texts_shape},
    {0},
};
static const struct key mcp_keys[] = {
    {"tools", read_tools, 0, LIST_OF(SHAPE_TEXT_OR_MAPPING, tool_keys)},
    {"ask", read_ask, 0, &texts_shape},
    {0},
};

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
