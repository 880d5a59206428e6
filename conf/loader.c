#include "conf/loader.h"

#include "base/file.h"

#include <limits.h>

static const char *list_keys(struct loader *loader, const struct key *keys) {
    const char *names = keys->name;
    for (keys++; keys->name; keys++)
        names = arena_format(&loader->scratch, "%s, %s", names, keys->name);
    return names;
}

bool read_mapping(struct loader *loader, const struct node *node, const char *what, const struct key *keys,
                  void *target) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "%s must be a mapping of `key: value`; its keys are %s", what,
                      list_keys(loader, keys));
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *written = node->children.items[i];
        const struct key *key = keys;
        while (key->name && strcmp(key->name, written->text) != 0)
            key++;
        if (!key->name)
            return reject(loader, written, "unknown key '%s' in %s%s; its keys are %s", written->text, what,
                          slice_is_word(slice_of(written->text), "_-: ")
                              ? ""
                              : " (it has an odd character, perhaps a non-breaking space)",
                          list_keys(loader, keys));
    }
    for (const struct key *key = keys; key->name; key++) {
        const struct node *value = mapping_find(node, key->name);
        if (value && !key->read(loader, value, (char *)target + key->offset))
            return false;
    }
    return true;
}

bool read_each(struct loader *loader, const struct node *node, value_reader *read, void *slot) {
    if (node->kind != NODE_LIST)
        return node->kind == NODE_EMPTY || read(loader, node, slot);
    vector_each (item, &node->children)
        if (!read(loader, *item, slot))
            return false;
    return true;
}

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
    const char *names = choices[0];
    for (size_t i = 1; choices[i]; i++)
        names = arena_format(&loader->scratch, "%s, %s", names, choices[i]);
    return reject(loader, node, "'%s' is not one of %s", node->text, names);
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

bool read_later(struct loader *loader, const struct node *node, void *slot) {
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
        is_in_home ? path_absolute(loader->arena, source->home, node->text + 2)
                   : path_absolute(loader->arena, path_parent(&loader->scratch, source->path), node->text);
    return true;
}

bool boolean_parse(struct slice text, bool *value) {
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_equals_any_case(text, slice_of(words[i]))) {
            *value = i % 2 == 0;
            return true;
        }
    return false;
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
    /* Not quoted: it may be the secret itself, put here by mistake. */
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
