#include "conf/loading/loader.h"

#include "base/spelling.h"

enum {
    PROBLEM_LIMIT = 100
};

bool keep_going(struct loader *loader, bool is_read) {
    struct error *error = loader->error;
    if (is_read || !error->text[0])
        return is_read;
    if (loader->problems.count < PROBLEM_LIMIT &&
        !table_get(&loader->seen, &loader->problems, slice_of(error->text))) {
        table_put(&loader->seen, &loader->problems, slice_of(error->text), loader);
        vector_push(&loader->scratch, &loader->problems,
                    ((struct problem){error->line, arena_format(&loader->scratch, "%s", error->text)}));
    }
    *error = (struct error){""};
    return false;
}

void loader_add_note(struct loader *loader, const char *subject, const char *text) {
    policy_note_vector *notes = &loader->policy->notes;
    if (table_add(&loader->seen, notes, slice_of(text), notes))
        vector_push(loader->arena, notes,
                    ((struct policy_note){arena_format(loader->arena, "%s", subject),
                                          arena_format(loader->arena, "%s", text)}));
}

const char *suggest(struct loader *loader, const char *word, const char *const *words) {
    return loader->problems.count < PROBLEM_LIMIT ? spelling_suggest(&loader->scratch, word, words) : "";
}

const char *join_words(struct loader *loader, const char *const *words) {
    const char *joined = *words;
    while (*++words)
        joined = arena_format(&loader->scratch, "%s, %s", joined, *words);
    return joined;
}

static const char *const *names_of(struct loader *loader, const struct key *keys) {
    string_vector names = {0};
    do
        vector_push(&loader->scratch, &names, keys->name);
    while ((keys++)->name);
    return names.items;
}

static const char *explain_odd_key(struct slice key) {
    for (size_t i = 0; i < key.length; i++)
        if ((unsigned char)key.data[i] >= 0x80)
            return " (it has an odd character, perhaps a non-breaking space)";
    return slice_has(key, ':') ? " (put a space after the colon)" : "";
}

static bool check_key(struct loader *loader, const struct node *written, const char *what,
                      const struct key *keys) {
    for (const struct key *key = keys; key->name; key++)
        if (strcmp(key->name, written->text) == 0)
            return true;
    if (loader->problems.count == PROBLEM_LIMIT)
        return false;
    const char *advice = suggest(loader, written->text, names_of(loader, keys));
    return reject(loader, written, "unknown key '%s' in %s%s%s", written->text, what,
                  explain_odd_key(slice_of(written->text)),
                  advice[0] ? advice
                            : arena_format(&loader->scratch, "; its keys are %s",
                                           join_words(loader, names_of(loader, keys))));
}

bool read_mapping(struct loader *loader, const struct node *node, const char *what, const struct key *keys,
                  void *target) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "%s must be a mapping of `key: value`; its keys are %s", what,
                      join_words(loader, names_of(loader, keys)));
    bool is_read = true;
    for (size_t i = 0; i < node->children.count; i += 2)
        is_read &= keep_going(loader, check_key(loader, node->children.items[i], what, keys));
    for (const struct key *key = keys; key->name; key++) {
        const struct node *value = key->read ? mapping_find(node, key->name) : NULL;
        is_read &= !value || keep_going(loader, key->read(loader, value, (char *)target + key->offset));
    }
    return is_read;
}

bool read_each(struct loader *loader, const struct node *node, value_reader *read, void *slot) {
    if (node->kind != NODE_LIST)
        return node->kind == NODE_EMPTY || read(loader, node, slot);
    bool is_read = true;
    vector_each (item, &node->children)
        is_read &= keep_going(loader, read(loader, *item, slot));
    return is_read;
}

void loader_free(struct loader *loader) {
    table_free(&loader->seen);
    arena_free(&loader->scratch);
}
