#include "conf/loading/loader.h"

#include "base/file.h"

#include <limits.h>

enum {
    PROBLEM_LIMIT = 100,
    WORD_LIMIT = 64,
};

const struct shape text_shape = {SHAPE_TEXT};
const struct shape texts_shape = {SHAPE_LIST, .item = &text_shape};
const struct shape named_texts_shape = {SHAPE_NAMED, .item = &text_shape};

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

/* Edits, a swap of neighbours among them, without regard to letter case. */
static size_t distance(struct slice a, struct slice b) {
    uint8_t cost[WORD_LIMIT + 1][WORD_LIMIT + 1];
    for (size_t i = 0; i <= a.length; i++)
        for (size_t j = 0; j <= b.length; j++) {
            size_t best = i && j ? (size_t)cost[i - 1][j - 1] +
                                       (ascii_lower(a.data[i - 1]) != ascii_lower(b.data[j - 1]))
                                 : i + j;
            best = i && cost[i - 1][j] + 1U < best ? cost[i - 1][j] + 1U : best;
            best = j && cost[i][j - 1] + 1U < best ? cost[i][j - 1] + 1U : best;
            bool is_swap = i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1];
            cost[i][j] =
                (uint8_t)(is_swap && cost[i - 2][j - 2] + 1U < best ? cost[i - 2][j - 2] + 1U : best);
        }
    return cost[a.length][b.length];
}

const char *suggest_in(struct arena *arena, const char *word, const char *const *words) {
    const char *closest = NULL;
    for (size_t least = 2 + strlen(word) / 4; *words; words++) {
        size_t edits =
            distance(slice_first(slice_of(word), WORD_LIMIT), slice_first(slice_of(*words), WORD_LIMIT));
        closest = edits < least ? *words : closest;
        least = edits < least ? edits : least;
    }
    return closest ? arena_format(arena, "; did you mean '%s'?", closest) : "";
}

const char *suggest(struct loader *loader, const char *word, const char *const *words) {
    return loader->problems.count < PROBLEM_LIMIT ? suggest_in(&loader->scratch, word, words) : "";
}

static const char *join(struct loader *loader, const char *const *words) {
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

static bool check_key(struct loader *loader, const struct node *written, const char *what,
                      const struct key *keys) {
    for (const struct key *key = keys; key->name; key++)
        if (strcmp(key->name, written->text) == 0)
            return true;
    if (loader->problems.count == PROBLEM_LIMIT)
        return false;
    const char *advice = suggest(loader, written->text, names_of(loader, keys));
    return reject(loader, written, "unknown key '%s' in %s%s%s", written->text, what,
                  slice_is_word(slice_of(written->text), "_-: ")
                      ? ""
                      : " (it has an odd character, perhaps a non-breaking space)",
                  advice[0] ? advice
                            : arena_format(&loader->scratch, "; its keys are %s",
                                           join(loader, names_of(loader, keys))));
}

bool read_mapping(struct loader *loader, const struct node *node, const char *what, const struct key *keys,
                  void *target) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "%s must be a mapping of `key: value`; its keys are %s", what,
                      join(loader, names_of(loader, keys)));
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
    return reject(loader, node, "'%s' is not one of %s%s", node->text, join(loader, choices),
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

bool read_rate(struct loader *loader, const struct node *node, void *slot) {
    static const struct {
        const char *name;
        uint64_t milliseconds;
    } periods[] = {{"s", 1000},       {"sec", 1000},     {"second", 1000}, {"m", 60000},
                   {"min", 60000},    {"minute", 60000}, {"h", 3600000},   {"hr", 3600000},
                   {"hour", 3600000}, {"d", 86400000},   {"day", 86400000}};
    struct quota *quota = slot;
    if (!expect_text(loader, node))
        return false;
    struct slice period = slice_of(node->text);
    struct slice count = slice_trim(slice_take_until(&period, '/'));
    if (!slice_to_milliseconds(period = slice_trim(period), &quota->period_ms))
        quota->period_ms = 0;
    for (size_t i = 0; i < COUNT_OF(periods); i++)
        quota->period_ms = slice_equals_any_case(period, slice_of(periods[i].name)) ? periods[i].milliseconds
                                                                                    : quota->period_ms;
    return (slice_to_number(count, 1000000, &quota->count) && quota->count && quota->period_ms) ||
           reject(loader, node, "'%s' is not a rate such as 100/m or 5/10s, of 1 to 1000000 requests",
                  node->text);
}
