/* Copies the files of settings, changed as the agent's data file says. */
#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/agent/references.h"
#include "netpolicy/agent/steps.h"
#include "netpolicy/values/json.h"
#include "netpolicy/values/toml.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    FILE_LIMIT = 64 * 1024 * 1024
};

struct settings_file {
    const struct settings_rule *rule;
    const char *path; /* below the home folder */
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

/* opencode does not start if a file that its settings name is missing. */
static void inline_files(struct import *import, struct settings_file *file, struct value *value) {
    struct expansion expansion =
        references_expand(import->arena, value->text, path_parent(import->arena, file->on_host), false);
    file->had_credentials |= expansion.is_secret;
    value->text = credential_is_named(slice_of(value->key), slice_of(expansion.text)) ? expansion.text
                                                                                      : expansion.masked;
}

/* Such a setting goes whole, and is not given a stand-in, which would override the proxy's placeholder. */
static void remove_named_credentials(struct import *import, struct settings_file *file, struct value *value) {
    size_t count = 0;
    vector_each (each, &value->items) {
        struct value *item = *each;
        const char *name = item->key ? item->key : value->key;
        if (item->kind == VALUE_TEXT && strstr(item->text, "{file:"))
            inline_files(import, file, item);
        bool is_plain = item->kind == VALUE_TEXT ||
                        (item->kind == VALUE_BARE && name_judge(slice_of(name)) == NAME_OF_PASSWORD);
        if (is_plain && credential_is_named(slice_of(name), slice_of(item->text))) {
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

static bool is_copied(const struct import *import, const char *path) {
    vector_each (moved, &import->moved_paths)
        if (path_below(moved->on_host, path))
            return true;
    return false;
}

/* Notes the user's files that a command names and that are not copied. ~ is another folder inside, so such a
 * path is spelt out, and --ro can then show the file. */
static const char *note_named_files(struct import *import, const char *command) {
    const char *home = location_home(import->arena);
    const char *spelt = command;
    for (struct slice rest = slice_of(command), word;
         home && (word = slice_take_word(&rest, " \"'=;")).length;) {
        struct slice below = word;
        struct stat status;
        if (!slice_take_prefix(&below, SLICE("~")) && !slice_take_prefix(&below, SLICE("$HOME")) &&
            !slice_take_prefix(&below, slice_of(home)))
            continue;
        const char *path = arena_format(import->arena, "%s%.*s", home, SLICE_ARGS(below));
        if (!path_below(home, path) || is_copied(import, path) || stat(path, &status) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        AUTO_BUFFER struct buffer replaced = {0};
        if (slice_is_word(slice_of(home), "/.-_") &&
            buffer_append_replacing(&replaced, slice_of(spelt), word, slice_of(path)))
            spelt = arena_format(import->arena, "%s", buffer_string(&replaced));
        if (!strings_have(&import->named_files, path))
            vector_push(import->arena, &import->named_files, path);
    }
    return spelt;
}

static const char *clean_text(struct import *import, struct settings_file *file, const char *text,
                              enum credential_search search) {
    AUTO_BUFFER struct buffer cleaned = {0};
    file->had_credentials |= import_clean_text(import, slice_of(text), search, &cleaned);
    return arena_format(import->arena, "%s", buffer_string(&cleaned));
}

/* `name` is the nearest key. A key can be a command too, as in a map of permissions. A rule that forbids must
 * keep its meaning, so it is searched as prose is. */
static void clean(struct import *import, struct settings_file *file, struct value *value, struct slice name) {
    name = value->key ? slice_of(value->key) : name;
    if (value->kind == VALUE_TEXT) {
        bool is_prose = name_judge(name) == NAME_OF_NO_SECRET || word_is_among(name, "deny ask") ||
                        strchr(value->text, '\n');
        if (word_is_among(name, "command args notify"))
            value->text = note_named_files(import, value->text);
        value->text = clean_text(import, file, value->text, is_prose ? SEARCH_PROSE : SEARCH_SETTING);
    }
    if (value->key && strcmp(value->key, import->project) != 0)
        value->key =
            clean_text(import, file, value->key, strchr(value->key, ' ') ? SEARCH_SETTING : SEARCH_PROSE);
    vector_each (item, &value->items)
        clean(import, file, *item, name);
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
    clean(import, file, file->top, SLICE(""));
    if (file->had_credentials)
        notices_add(import->notices, NOTICE_HIDDEN, file->on_host, CREDENTIALS_TAKEN_OUT);
    settle(import, file->top, rule->defaults, false);
    settle(import, file->top, rule->forced, true);
    if (!file->top->items.count)
        return true;
    (file->is_toml ? value_write_toml : value_write_json)(file->top, &out);
    return home_put(&import->home, (struct home_file){file->path, ""}, buffer_slice(&out), 0600, error);
}

bool settings_import(struct import *import, struct error *error) {
    VECTOR(struct settings_file) files = {0};
    vector_each (rule, &import->agent->settings) {
        string_vector paths = import_match(import, rule->file);
        vector_each (path, &paths) {
            struct settings_file file = {rule, *path, agent_host_path(import->arena, import->agent, *path),
                                         slice_ends_with(slice_of(*path), SLICE(".toml"))};
            if (!prepare(import, &file, error))
                return false;
            vector_push(import->arena, &files, file);
        }
    }
    vector_each (file, &files)
        if (!finish(import, file, error))
            return false;
    vector_each (file, &import->agent->written)
        if (!home_put(&import->home, (struct home_file){file->path, ""}, slice_of(file->text), 0600, error))
            return false;
    return true;
}
