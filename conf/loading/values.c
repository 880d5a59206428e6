#include "conf/loading/values.h"

#include "base/file.h"

#include <limits.h>

const struct shape text_shape = {SHAPE_TEXT};
const struct shape texts_shape = {SHAPE_LIST, .item = &text_shape};
const struct shape named_texts_shape = {SHAPE_NAMED, .item = &text_shape};

bool expect_text(struct loader *loader, const struct node *node) {
    if (node->kind == NODE_LIST || node->kind == NODE_MAPPING)
        return reject(loader, node, "expected a single value, not a %s",
                      node->kind == NODE_LIST ? "list" : "mapping");
    if (node->kind == NODE_EMPTY || !node->text[0])
        return reject(loader, node, "the value is missing");
    if (strncmp(node->text, "\u201c", 3) == 0 || strncmp(node->text, "\u2018", 3) == 0)
        return reject(loader, node, "the value is in curly quotes; use straight ones, or none");
    return true;
}

bool read_choice(struct loader *loader, const struct node *node, const char *const *choices, size_t *index) {
    if (!expect_text(loader, node))
        return false;
    for (*index = 0; choices[*index]; ++*index)
        if (slice_equals_any_case(slice_of(node->text), slice_of(choices[*index])))
            return true;
    return reject(loader, node, "'%s' is not one of %s%s", node->text, join_words(loader, choices),
                  suggest(loader, node->text, choices));
}

bool read_bounded(struct loader *loader, const struct node *node, unsigned most, unsigned *number) {
    uint64_t value = 0;
    if (!expect_text(loader, node))
        return false;
    if (!slice_to_number(slice_of(node->text), most, &value) || value == 0)
        return reject(loader, node, "'%s' is not a number from 1 to %u", node->text, most);
    *number = (unsigned)value;
    return true;
}

bool keep_node(struct loader *loader, const struct node *node, void *slot) {
    *(const struct node **)slot = node;
    return true;
}

bool read_text(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    *(const char **)slot = arena_copy(loader->arena, node->text, strlen(node->text));
    return true;
}

bool read_path(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    if (strlen(node->text) >= PATH_MAX)
        return reject(loader, node, "the path is longer than %d bytes", PATH_MAX - 1);
    const struct policy_source *source = loader->source;
    bool is_in_home = strncmp(node->text, "~/", 2) == 0;
    if (is_in_home && !source->home)
        return reject(loader, node, "the path starts with ~/, but HOME is not set");
    *(const char **)slot =
        is_in_home
            ? path_absolute(loader->arena, source->home, node->text + 2)
            : path_absolute(loader->arena, path_parent(&loader->scratch, loader->layer.path), node->text);
    return true;
}

bool read_boolean(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) && (boolean_parse(slice_of(node->text), slot) ||
                                         reject(loader, node, "'%s' is not one of true, false", node->text));
}

bool read_duration(struct loader *loader, const struct node *node, void *slot) {
    uint64_t *milliseconds = slot;
    return expect_text(loader, node) &&
           ((slice_to_milliseconds(slice_of(node->text), milliseconds) && *milliseconds > 0) ||
            reject(loader, node, "'%s' is not a duration such as 30s, 5m or 1h", node->text));
}

static bool read_variable(struct loader *loader, const struct node *node, void *slot) {
    const char *name = NULL;
    if (!read_text(loader, node, &name))
        return false;
    /* The error does not quote the text, which may be the secret itself, put here by mistake. */
    if (!variable_name_is_valid(slice_of(name)))
        return reject(loader, node, "expected the name of a variable, such as API_KEY, with no $");
    vector_push(loader->arena, (string_vector *)slot, name);
    return true;
}

bool read_variables(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_variable, slot) &&
           (((string_vector *)slot)->count || reject(loader, node, "the value is missing"));
}

static bool read_listed_text(struct loader *loader, const struct node *node, void *slot) {
    const char *text = NULL;
    if (!read_text(loader, node, &text))
        return false;
    vector_push(loader->arena, (string_vector *)slot, text);
    return true;
}

bool read_texts(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_listed_text, slot);
}

bool read_url(struct loader *loader, const struct node *node, void *slot) {
    if (!read_text(loader, node, slot))
        return false;
    struct url url;
    const char *problem = url_parse(slice_of(node->text), &url);
    return !problem || reject(loader, node, "%s", problem);
}

bool read_endpoint(struct loader *loader, const struct node *node, void *slot) {
    struct endpoint *endpoint = slot;
    struct host host;
    if (!expect_text(loader, node))
        return false;
    if (authority_parse(slice_of(node->text), &host, &endpoint->port) || !endpoint->port ||
        (!host.is_address && strcmp(host.name, "localhost") != 0))
        return reject(loader, node, "'%s' is not an address and port such as 127.0.0.1:9090", node->text);
    endpoint->address = host.is_address ? host.address : loopback_v4;
    return true;
}

bool period_parse(struct slice text, uint64_t *milliseconds) {
    static const struct {
        const char *name;
        uint64_t milliseconds;
    } periods[] = {{"s", 1000},       {"sec", 1000},     {"second", 1000}, {"m", 60000},
                   {"min", 60000},    {"minute", 60000}, {"h", 3600000},   {"hr", 3600000},
                   {"hour", 3600000}, {"d", 86400000},   {"day", 86400000}};
    for (size_t i = 0; i < COUNT_OF(periods); i++)
        if (slice_equals_any_case(text, slice_of(periods[i].name))) {
            *milliseconds = periods[i].milliseconds;
            return true;
        }
    return slice_to_milliseconds(text, milliseconds) && *milliseconds;
}

bool read_rate(struct loader *loader, const struct node *node, void *slot) {
    struct quota *quota = slot;
    if (!expect_text(loader, node))
        return false;
    struct slice period = slice_of(node->text);
    struct slice count = slice_trim(slice_take_until(&period, '/'));
    return (slice_to_number(count, 1000000, &quota->count) && quota->count &&
            period_parse(slice_trim(period), &quota->period_ms)) ||
           reject(loader, node, "'%s' is not a rate such as 100/m or 5/10s, of 1 to 1000000 requests",
                  node->text);
}

bool read_environment(struct loader *loader, const struct node *node, void *slot) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "env must be a mapping of `NAME: value`");
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *name = node->children.items[i];
        const struct node *value = node->children.items[i + 1];
        if (!variable_name_is_valid(slice_of(name->text)))
            return reject(loader, name, "'%s' is not the name of a variable", name->text);
        if (value->kind != NODE_TEXT)
            return reject(loader, value, "%s needs a single value; write \"\" for an empty one", name->text);
        vector_push(loader->arena, (string_vector *)slot,
                    arena_format(loader->arena, "%s=%s", name->text, value->text));
    }
    return true;
}

bool read_either(struct loader *loader, const struct node *node, const char *const *choices,
                 bool *is_second) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, choices, &index);
    *is_second = index == 1;
    return is_read;
}

/* An argument may be empty. */
static bool read_argument(struct loader *loader, const struct node *node, void *slot) {
    vector_push(loader->arena, (string_vector *)slot,
                arena_format(loader->arena, "%s", node->text ? node->text : ""));
    return node->kind == NODE_TEXT || expect_text(loader, node);
}

bool read_command_words(struct loader *loader, const struct node *node, string_vector *words,
                        const char **folder) {
    if (node->kind == NODE_TEXT && strchr(node->text, ' '))
        return reject(loader, node,
                      "no shell runs a command, so write its words as a list: [gh, auth, token]");
    if (!read_each(loader, node, read_argument, words))
        return false;
    if (!words->count)
        return reject(loader, node, "the command is missing");
    const struct node *program = node->kind == NODE_LIST ? node->children.items[0] : node;
    vector_push(loader->arena, words, NULL);
    *folder = path_parent(loader->arena, loader->layer.path ? loader->layer.path : "/");
    return !strchr(program->text, '/') || read_path(loader, program, words->items);
}

static bool read_range(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    struct range range;
    const char *problem = range_parse(slice_of(node->text), &range);
    if (problem)
        return reject(loader, node, "cannot use '%s': %s", node->text, problem);
    vector_push(loader->arena, (range_vector *)slot, range);
    return true;
}

bool read_ranges(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_range, slot);
}
