#include "conf/policy_edit.h"

#include "base/buffer.h"
#include "conf/loading/document.h"

/* The text to put in, and where. */
struct insertion {
    size_t offset;
    const char *text; /* NULL if there is no place for it */
};

static const struct node *find_profile(const struct node *root, const char *profile) {
    if (!profile[0])
        return root;
    const struct node *profiles = root->kind == NODE_MAPPING ? mapping_find(root, "profiles") : NULL;
    return profiles && profiles->kind == NODE_MAPPING ? mapping_find(profiles, profile) : NULL;
}

static const struct node *find_rules(const struct node *profile) {
    return profile && profile->kind == NODE_MAPPING ? mapping_find(profile, "allow") : NULL;
}

/* A place counts characters, and leaves out a byte order mark. */
static size_t offset_of(struct slice text, const struct place *place) {
    struct slice rest = text;
    slice_take_prefix(&rest, SLICE("\xef\xbb\xbf"));
    for (unsigned line = 1; line < place->line; line++)
        slice_take_until(&rest, '\n');
    for (unsigned column = 1; column < place->column && rest.length; column++)
        do
            rest = slice_skip(rest, 1);
        while (rest.length && (rest.data[0] & 0xc0) == 0x80);
    return text.length - rest.length;
}

static size_t line_start(struct slice text, size_t at) {
    const char *end = at ? memrchr(text.data, '\n', at) : NULL;
    return end ? (size_t)(end - text.data) + 1 : 0;
}

/* The comments above an item belong to it. `at` is the start of its line. */
static size_t above_comments(struct slice text, size_t at) {
    for (size_t above = 0;
         at &&
         slice_has(
             slice_first(slice_trim(slice_skip(slice_first(text, at), above = line_start(text, at - 1))), 1),
             '#');)
        at = above;
    return at;
}

/* An `allow:` with no items becomes a block, indented like any item that is commented out below it. */
static struct insertion start_list(struct arena *arena, struct slice text, size_t at, const char *rule,
                                   const char *end) {
    struct slice rest = slice_skip(text, line_start(text, at));
    struct slice line = slice_take_until(&rest, '\n');
    struct slice next = slice_take_until(&rest, '\n');
    struct slice key = slice_trim(line);
    struct slice comment = slice_trim(next);
    size_t line_end = (size_t)(key.data - text.data) + key.length;
    int indent = (int)(key.data - line.data);
    if (!slice_take_prefix(&key, SLICE("allow:")) || slice_has(slice_take_until(&key, '#'), '}'))
        return (struct insertion){at, arena_format(arena, " [%s]", rule)};
    int comment_indent = comment.length ? (int)(comment.data - next.data) : 0;
    indent =
        slice_take_prefix(&comment, SLICE("# -")) && comment_indent >= indent ? comment_indent : indent + 2;
    return (struct insertion){line_end, arena_format(arena, "%s%*s- %s", end, indent, "", rule)};
}

/* The rule goes first in its list, which needs no knowledge of where the last one ends. Order decides
 * nothing. */
static struct insertion plan(struct arena *arena, struct slice text, const struct node *profile,
                             const char *rule) {
    const struct node *rules = find_rules(profile);
    const struct node *node = rules ? rules : profile;
    size_t at = offset_of(text, &node->place);
    struct slice start = slice_first(slice_skip(text, at), 1);
    int indent = (int)node->place.column - 1;
    const char *comma = !node->children.count                                    ? ""
                        : node->children.items[0]->place.line > node->place.line ? ","
                                                                                 : ", ";
    const char *end = memmem(text.data, text.length, "\r\n", 2) ? "\r\n" : "\n";
    if (rules && rules->kind == NODE_LIST && slice_has(start, '['))
        return (struct insertion){at + 1, arena_format(arena, "%s%s", rule, comma)};
    if (rules && rules->kind == NODE_LIST && slice_has(start, '-'))
        return (struct insertion){above_comments(text, line_start(text, at)),
                                  arena_format(arena, "%*s- %s%s", indent, "", rule, end)};
    if (rules)
        return rules->kind == NODE_EMPTY ? start_list(arena, text, at, rule, end) : (struct insertion){at};
    if (profile->kind == NODE_MAPPING && slice_has(start, '{'))
        return (struct insertion){at + 1, arena_format(arena, "\"allow\": [%s]%s", rule, comma)};
    if (profile->kind == NODE_MAPPING)
        return (struct insertion){
            at, arena_format(arena, "allow:%s%*s  - %s%s%*s", end, indent, "", rule, end, indent, "")};
    if (at && text.data[at - 1] == ':')
        return (struct insertion){at, arena_format(arena, " {allow: [%s]}", rule)};
    bool needs_line_end = text.length && text.data[text.length - 1] != '\n';
    return (struct insertion){
        text.length, arena_format(arena, "%sallow:%s  - %s%s", needs_line_end ? end : "", end, rule, end)};
}

/* Whether two mappings are equal but for this key, which the old one may lack. */
static bool are_equal_around(struct arena *arena, const struct node *old, const struct node *new,
                             const char *key) {
    size_t old_count = old->children.count - (old->kind == NODE_MAPPING && mapping_find(old, key) ? 2 : 0);
    if (new->kind != NODE_MAPPING || old->kind == NODE_TEXT || old->kind == NODE_LIST ||
        new->children.count != old_count + 2)
        return false;
    for (size_t i = 0; i < old->children.count; i += 2) {
        const char *name = old->children.items[i]->text;
        const struct node *value = mapping_find(new, name);
        if (!value || (strcmp(name, key) != 0 && strcmp(node_as_json(arena, old->children.items[i + 1]),
                                                        node_as_json(arena, value)) != 0))
            return false;
    }
    return true;
}

static bool has_one_more(struct arena *arena, const struct node *old, const struct node *new,
                         const struct node *rule) {
    size_t count = old ? old->children.count : 0;
    if (!new || new->kind != NODE_LIST || new->children.count != count + 1)
        return false;
    for (size_t i = 0; i <= count; i++)
        if (strcmp(node_as_json(arena, i ? old->children.items[i - 1] : rule),
                   node_as_json(arena, new->children.items[i])) != 0)
            return false;
    return true;
}

static bool is_only_change(struct arena *arena, const struct node *old, const struct node *new,
                           const char *profile, const struct node *rule) {
    const struct node *old_profile = find_profile(old, profile);
    const struct node *new_profile = find_profile(new, profile);
    return new_profile &&
           (!profile[0] || (are_equal_around(arena, old, new, "profiles") &&
                            are_equal_around(arena, mapping_find(old, "profiles"),
                                             mapping_find(new, "profiles"), profile))) &&
           are_equal_around(arena, old_profile, new_profile, "allow") &&
           has_one_more(arena, find_rules(old_profile), find_rules(new_profile), rule);
}

bool policy_text_add_rule(struct arena *arena, struct slice *text, const char *profile, const char *rule,
                          struct error *error) {
    const struct node *added = document_parse(arena, "the rule", slice_of(rule), error);
    const struct node *old = added ? document_parse(arena, "the policy", *text, error) : NULL;
    if (!old)
        return false;
    if (!find_profile(old, profile))
        return fail(error, "the policy has no profile '%s'", profile);
    struct insertion insertion = plan(arena, *text, find_profile(old, profile), rule);
    struct slice edited = slice_of(
        arena_format(arena, "%.*s%s%.*s", SLICE_ARGS(slice_first(*text, insertion.offset)),
                     insertion.text ? insertion.text : "", SLICE_ARGS(slice_skip(*text, insertion.offset))));
    const struct node *new = document_parse(arena, "the policy", edited, error);
    if (!new || !is_only_change(arena, old, new, profile, added))
        return fail(error,
                    "its `allow` is not a plain list, or is shared through an alias; add %s to it yourself",
                    rule);
    *text = edited;
    return true;
}
