/* Copies the files of settings, changed as the agent's data file says. */
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/agent/steps.h"
#include "netpolicy/agent/values/json.h"
#include "netpolicy/agent/values/toml.h"

#include <fcntl.h>

enum {
    FILE_LIMIT = 64 * 1024 * 1024
};

#define PROJECT_MARK "{project}"

struct settings_file {
    const struct settings_rule *rule;
    const char *on_host;
    bool is_toml;
    struct value *top;
    bool had_credentials;
};

static bool read_file(struct import *import, struct settings_file *file, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    if (!file_require_regular(file->on_host, error) ||
        !file_read_optional_text(file->on_host, FILE_LIMIT, &text, error))
        return false;
    file->top =
        (file->is_toml ? value_read_toml : value_read_json)(import->arena, buffer_slice(&text), error);
    if (!file->top)
        return fail_within(error, "%s:%u", file->on_host, error->line);
    return file->top->kind == VALUE_MAP || fail(error, "%s: settings must be a JSON object", file->on_host);
}

/* Takes the next key off a selector. */
static const char *take_key(const struct import *import, struct slice *selector) {
    struct slice key = slice_take_until(selector, '.');
    return slice_equals(key, SLICE(PROJECT_MARK)) ? import->project
                                                  : arena_copy(import->arena, key.data, key.length);
}

static struct value *select_value(const struct import *import, struct value *value, struct slice selector) {
    while (value && selector.length)
        value = value_get(value, take_key(import, &selector));
    return value;
}

static void drop(const struct import *import, struct value *value, struct slice selector) {
    const char *key = take_key(import, &selector);
    for (; selector.length; key = take_key(import, &selector))
        value = value_get(value, key);
    value_remove(value, key);
}

static struct value *keep_only(const struct import *import, struct value *top,
                               const string_vector *selectors) {
    struct value *kept = value_new(import->arena, VALUE_MAP, NULL);
    vector_each (each, selectors) {
        struct slice selector = slice_of(*each);
        struct value *value = select_value(import, top, selector);
        if (!value || (value->kind <= VALUE_LIST && !value->items.count))
            continue;
        struct value *parent = kept;
        const char *key = take_key(import, &selector);
        for (; selector.length; key = take_key(import, &selector))
            parent = value_ensure(import->arena, parent, key, VALUE_MAP);
        value_put(import->arena, parent, key, value);
    }
    return kept;
}

/* Such a setting goes whole, and is not given a stand-in, which would override the proxy's placeholder. */
static void remove_named_credentials(struct import *import, struct settings_file *file, struct value *value) {
    size_t count = 0;
    vector_each (each, &value->items) {
        struct value *item = *each;
        const char *name = item->key ? item->key : value->key;
        if (item->kind == VALUE_TEXT && credential_is_named(slice_of(name), slice_of(item->text))) {
            credentials_learn(&import->credentials, item->text);
            file->had_credentials = true;
        } else {
            remove_named_credentials(import, file, item);
            value->items.items[count++] = item;
        }
    }
    value->items.count = count;
}

static bool prepare(struct import *import, struct settings_file *file, struct error *error) {
    const struct settings_rule *rule = file->rule;
    if (!read_file(import, file, error))
        return false;
    if (rule->kept.count)
        file->top = keep_only(import, file->top, &rule->kept);
    vector_each (selector, &rule->servers) {
        struct value *servers = select_value(import, file->top, slice_of(*selector));
        if (servers && servers->kind == VALUE_MAP)
            servers_import(import, servers, rule, file->on_host);
    }
    vector_each (selector, &rule->dropped)
        drop(import, file->top, slice_of(*selector));
    remove_named_credentials(import, file, file->top);
    return true;
}

static bool names_a_digest(const char *key) {
    static const char *const endings[] = {"hash", "sha", "rev", "revision", "commit", "version", "ref"};
    struct slice name = slice_of(key);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (name.length >= strlen(endings[i]) &&
            slice_equals_any_case(slice_skip(name, name.length - strlen(endings[i])), slice_of(endings[i])))
            return true;
    return false;
}

static const char *clean_text(struct import *import, struct settings_file *file, const char *text,
                              enum credential_search search) {
    AUTO_BUFFER struct buffer cleaned = {0};
    file->had_credentials |= import_clean_text(import, slice_of(text), search, &cleaned);
    return arena_format(import->arena, "%s", buffer_string(&cleaned));
}

/* A key can be a command, as in a list of permissions. */
static void clean(struct import *import, struct settings_file *file, struct value *value) {
    if (value->kind == VALUE_TEXT)
        value->text =
            clean_text(import, file, value->text, names_a_digest(value->key) ? SEARCH_PROSE : SEARCH_SETTING);
    if (value->key && strcmp(value->key, import->project) != 0)
        value->key =
            clean_text(import, file, value->key, strchr(value->key, ' ') ? SEARCH_SETTING : SEARCH_PROSE);
    vector_each (item, &value->items)
        clean(import, file, *item);
}

static struct value *name_the_project(const struct import *import, struct value *value) {
    if (value->key && strcmp(value->key, PROJECT_MARK) == 0)
        value->key = import->project;
    vector_each (item, &value->items)
        name_the_project(import, *item);
    return value;
}

static void settle(const struct import *import, struct value *top, const struct node *ours, bool replaces) {
    if (ours)
        value_merge(import->arena, top, name_the_project(import, value_from_node(import->arena, ours)),
                    replaces);
}

static bool finish(struct import *import, struct settings_file *file, struct error *error) {
    const struct settings_rule *rule = file->rule;
    AUTO_BUFFER struct buffer out = {0};
    clean(import, file, file->top);
    if (file->had_credentials)
        notices_add(import->notices, NOTICE_HIDDEN, file->on_host, CREDENTIALS_TAKEN_OUT);
    settle(import, file->top, rule->defaults, false);
    settle(import, file->top, rule->forced, true);
    if (!file->top->items.count)
        return true;
    (file->is_toml ? value_write_toml : value_write_json)(file->top, &out);
    return home_put_text(&import->home, rule->file, buffer_string(&out), error);
}

bool settings_import(struct import *import, struct error *error) {
    VECTOR(struct settings_file) files = {0};
    vector_each (rule, &import->agent->settings) {
        struct settings_file file = {rule, agent_host_path(import->arena, import->agent, rule->file),
                                     slice_ends_with(slice_of(rule->file), SLICE(".toml"))};
        if (!prepare(import, &file, error))
            return false;
        vector_push(import->arena, &files, file);
    }
    vector_each (file, &files)
        if (!finish(import, file, error))
            return false;
    vector_each (file, &import->agent->written)
        if (!home_put_text(&import->home, file->path, file->text, error))
            return false;
    return true;
}
