#include "conf/presets/key_search.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/command_line.h"
#include "conf/model/field.h"
#include "conf/model/held.h"
#include "conf/model/locations.h"
#include "conf/model/login.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *shorten(struct arena *arena, const char *path) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    if (working && strcmp(path_parent(arena, path), working) == 0)
        return arena_format(arena, "./%s", path_last_name(arena, path));
    return location_shorten(arena, path);
}

static struct found_key search_variables(struct arena *arena, const struct preset *preset) {
    vector_each (key, &preset->keys)
        vector_each (name, &key->variables)
            if (slice_of(getenv(*name)).length)
                return (struct found_key){KEY_IN_VARIABLE, (size_t)(key - preset->keys.items),
                                          arena_format(arena, "$%s", *name)};
    return (struct found_key){0};
}

/* Another tool's file. */

static const char *tools_file_path(struct arena *arena, const struct tools_file *file) {
    const char *folder = file->folder_variable ? getenv(file->folder_variable) : NULL;
    const char *home = location_home(arena);
    if (slice_of(folder).length)
        return path_absolute(arena, path_absolute(arena, NULL, folder), path_last_name(arena, file->path));
    return home ? path_absolute(arena, home, file->path) : NULL;
}

static bool meets_conditions(struct arena *arena, struct slice text, const string_vector *conditions) {
    vector_each (condition, conditions) {
        AUTO_BUFFER struct buffer value = {.is_secret = true};
        struct slice wanted = slice_of(*condition);
        struct slice name = slice_take_until(&wanted, '=');
        if (field_read(text, arena_copy(arena, name.data, name.length), &value, &(struct error){""}) ==
                FIELD_FOUND &&
            !slice_equals(buffer_slice(&value), wanted))
            return false;
    }
    return true;
}

/* The sandbox gets the account's id, inside other text. */
static bool read_account(struct arena *arena, struct slice text, const char *field, const char **account,
                         struct error *error) {
    AUTO_BUFFER struct buffer value = {0};
    if (field_read(text, field, &value, error) != FIELD_FOUND)
        return false;
    *account = arena_format(arena, "%s", buffer_string(&value));
    return (buffer_length(&value) <= 128 && slice_is_word(buffer_slice(&value), "-_")) ||
           fail(error, "its field '%s' is not an account's id", field);
}

static struct found_key search_tools_file(struct arena *arena, const struct tools_file *file, size_t kind) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    AUTO_BUFFER struct buffer value = {.is_secret = true};
    struct error error;
    const char *path = tools_file_path(arena, file);
    if (!path || (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR)))
        return (struct found_key){0};
    if (!file_require_regular(path, &error) || !file_read(path, FIELD_FILE_LIMIT, &text, &error))
        return (struct found_key){.problem = arena_format(arena, "%s", error.text)};
    enum field_outcome outcome = field_read(buffer_slice(&text), file->field, &value, &error);
    if (outcome == FIELD_ABSENT || !meets_conditions(arena, buffer_slice(&text), &file->conditions))
        return (struct found_key){0};
    struct found_key found = {KEY_IN_TOOLS_FILE, kind, shorten(arena, path), path, file->field};
    if (outcome == FIELD_UNUSABLE ||
        (file->account && !read_account(arena, buffer_slice(&text), file->account, &found.account, &error)))
        return (struct found_key){.problem = arena_format(arena, "%s: %s", found.where, error.text)};
    if (file->renewal && !login_check(buffer_slice(&value), file->renewal, &error))
        found.problem = arena_format(arena, "%s: %s", found.where, error.text);
    return found;
}

/* The project's .env files. */

/* The text is read once, and only if it is still the one that the launcher judged. */
static bool read_env_file(const struct env_file *file, struct buffer *text, struct error *error) {
    struct stat status;
    if (held_copy(file->path, text))
        return true;
    if (!folder_load_file(AT_FDCWD, file->path, FIELD_FILE_LIMIT, text, &status))
        return fail(error, "cannot read it: %m");
    AUTO_ARENA struct arena arena = {0};
    if (strcmp(env_file_stamp(&arena, &status), file->stamp) != 0)
        return fail(error, "it changed just now; try again");
    held_keep(file->path, buffer_slice(text));
    return true;
}

/* A .env file often starts as a copy of a template that came with the project. Returns its name, or NULL. */
static const char *find_template_with(struct arena *arena, const char *path, struct slice value) {
    static const char *const endings[] = {".example", ".sample", ".template", ".dist"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        AUTO_BUFFER struct buffer text = {.is_secret = true};
        const char *template = arena_format(arena, "%s%s", path, endings[i]);
        if (folder_read_file(AT_FDCWD, template, FIELD_FILE_LIMIT, &text) &&
            memmem(buffer_slice(&text).data, buffer_length(&text), value.data, value.length))
            return path_last_name(arena, template);
    }
    return NULL;
}

static struct found_key search_env_file(struct arena *arena, const struct preset *preset,
                                        const struct env_file *file) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct error error;
    const char *where = shorten(arena, file->path);
    if (!read_env_file(file, &text, &error))
        return (struct found_key){.problem = arena_format(arena, "%s was passed over: %s", where,
                                                          file->objection[0] ? file->objection : error.text)};
    vector_each (key, &preset->keys)
        vector_each (name, &key->variables) {
            AUTO_BUFFER struct buffer value = {.is_secret = true};
            enum field_outcome outcome = field_read(buffer_slice(&text), *name, &value, &error);
            if (outcome == FIELD_ABSENT)
                continue;
            if (file->objection[0])
                return (struct found_key){.problem = arena_format(arena, "%s in %s was passed over: %s",
                                                                  *name, where, file->objection)};
            if (outcome == FIELD_UNUSABLE)
                return (struct found_key){.problem = arena_format(arena, "%s: %s", where, error.text)};
            const char *template = find_template_with(arena, file->path, buffer_slice(&value));
            if (template)
                return (struct found_key){
                    .problem = arena_format(arena, "%s in %s was passed over: %s has the same value", *name,
                                            where, template)};
            return (struct found_key){KEY_IN_ENV_FILE, (size_t)(key - preset->keys.items), where, file->path,
                                      arena_format(arena, "%s", *name)};
        }
    return (struct found_key){0};
}

/* A command. */

const char *key_command_source(struct arena *arena, const string_vector *command) {
    return arena_format(arena, "preset's command %s", strings_join(arena, command, " "));
}

/* What it prints is kept for the secret's first use, so that a launch runs it once. */
static bool gives_key(struct arena *arena, const string_vector *command) {
    AUTO_BUFFER struct buffer output = {.is_secret = true};
    if (!command_line_run(command, "/", 0, &output, &(struct error){""}) ||
        !slice_trim(buffer_slice(&output)).length)
        return false;
    held_keep(key_command_source(arena, command), buffer_slice(&output));
    return true;
}

static bool is_decisive(struct found_key found) {
    return found.place || found.problem;
}

/* A key with a problem ends the search, since a later one may be another account's. */
static struct found_key search_places(struct arena *arena, const struct preset *preset,
                                      const env_file_vector *env_files, bool runs_commands) {
    struct found_key found = search_variables(arena, preset);
    vector_each (key, &preset->keys)
        if (!is_decisive(found) && key->file.path)
            found = search_tools_file(arena, &key->file, (size_t)(key - preset->keys.items));
    if (is_decisive(found))
        return found;
    vector_each (file, env_files)
        found = is_decisive(found) ? found : search_env_file(arena, preset, file);
    vector_each (key, &preset->keys)
        if (key->command.count && program_find(arena, key->command.items[0], location_trusted_path(arena)) &&
            (!(runs_commands || found.place) || gives_key(arena, &key->command)))
            return (struct found_key){KEY_FROM_COMMAND, (size_t)(key - preset->keys.items),
                                      arena_format(arena, "`%s`", key->command_name)};
    return found;
}

bool key_has_part(const struct found_key *found, const char *variable) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    AUTO_BUFFER struct buffer value = {.is_secret = true};
    if (found->place != KEY_IN_ENV_FILE)
        return slice_of(getenv(variable)).length;
    return held_copy(found->path, &text) &&
           field_read(buffer_slice(&text), variable, &value, &(struct error){""}) != FIELD_ABSENT;
}

struct found_key key_search(struct arena *arena, const struct preset *preset,
                            const env_file_vector *env_files, bool runs_commands) {
    if (!preset->keys.count)
        return (struct found_key){0};
    struct found_key found = search_places(arena, preset, env_files, runs_commands);
    for (size_t i = 0; i < PART_COUNT && found.place; i++) {
        const struct preset_key *part = preset->keys.items[found.kind].parts[i];
        if (!part || !part->placeholder || key_has_part(&found, part->variables.items[0]))
            continue;
        found.problem =
            found.path ? arena_format(arena, "%s has %s but not %s", found.where, found.field,
                                      part->variables.items[0])
                       : arena_format(arena, "the variable %s is empty or not set", part->variables.items[0]);
    }
    return found;
}

string_vector key_ways(struct arena *arena, const struct preset *preset) {
    string_vector ways = {0};
    string_vector variables = {0};
    if (!preset->keys.count)
        return ways;
    vector_each (key, &preset->keys)
        vector_each (name, &key->variables)
            vector_push(arena, &variables, *name);
    vector_push(arena, &ways, arena_format(arena, "set %s", strings_join(arena, &variables, " or ")));
    vector_each (key, &preset->keys)
        if (key->how)
            vector_push(arena, &ways, key->how);
    vector_push(arena, &ways,
                arena_format(arena, "put %s in the project's .env, where git does not track it",
                             variables.count > 1 ? "one of those variables" : "that variable"));
    vector_push(
        arena, &ways,
        arena_format(arena,
                     "name a file, a password manager's command or Vault under `secrets` in a policy, "
                     "and allow { preset: %s, secret: NAME }",
                     preset->name));
    return ways;
}
