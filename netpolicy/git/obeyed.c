#include "netpolicy/git/obeyed.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/run.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INCLUDE_DEPTH_LIMIT = 10 /* git's own */
};

struct reading {
    struct arena *arena;
    const char *checkout; /* where git runs its programs */
    obeyed_vector paths;
};

static const char *git_prefix(struct arena *arena) {
    return git_program() ? path_parent(arena, path_parent(arena, git_program())) : "/usr";
}

/* git-config(1), on values of the type "pathname". */
static const char *expand(struct arena *arena, const char *path) {
    struct slice rest = slice_of(path);
    if (slice_take_prefix(&rest, SLICE("%(prefix)/")))
        return path_absolute(arena, git_prefix(arena), rest.data);
    if (!slice_take_prefix(&rest, SLICE("~")) && !slice_take_prefix(&rest, SLICE("$HOME")))
        return path;
    struct slice user = slice_take_until(&rest, '/');
    const struct passwd *account = user.length ? getpwnam(arena_copy(arena, user.data, user.length)) : NULL;
    const char *home = account ? account->pw_dir : user.length ? NULL : location_home(arena);
    return home ? arena_format(arena, "%s/%.*s", home, SLICE_ARGS(rest)) : path;
}

/* Returns false if the path is already on the list. */
static bool add(struct reading *reading, enum obeyed_kind kind, const char *path, const char *relative) {
    vector_each (known, &reading->paths)
        if (known->kind == kind && strcmp(known->path, path) == 0)
            return false;
    vector_push(reading->arena, &reading->paths,
                ((struct obeyed_path){.kind = kind, .path = path, .relative = relative}));
    return true;
}

static const char *add_from_checkout(struct reading *reading, enum obeyed_kind kind, const char *name) {
    name = expand(reading->arena, name);
    if (name[0] != '/' && !reading->checkout)
        return NULL;
    const char *path = path_absolute(reading->arena, reading->checkout, name);
    return add(reading, kind, path, name[0] == '/' ? NULL : name) ? path : NULL;
}

static void add_hooks(struct reading *reading, const char *name) {
    const char *path = add_from_checkout(reading, OBEYED_HOOKS, name);
    entry_vector entries = {0};
    if (path)
        folder_read_path(reading->arena, path, &entries); /* the folder need not exist */
    vector_each (entry, &entries)
        if (entry->type == DT_LNK)
            add(reading, OBEYED_PROGRAM, path_absolute(reading->arena, path, entry->name), NULL);
}

static bool is_file(const struct reading *reading, const char *name) {
    struct stat status;
    const char *base = reading->checkout ? reading->checkout : "/";
    return stat(path_absolute(reading->arena, base, expand(reading->arena, name)), &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* Adds the command's program if it is named by a path. Unless that path is relative, it also adds the first
 * script among the arguments, as in `sh check`. */
static void add_command(struct reading *reading, const char *command) {
    struct slice rest = slice_of(command);
    static const char *const interpreters[] = {"sh",   "bash", "python3", "python",
                                               "node", "perl", "ruby",    NULL};
    bool is_first = true;
    bool follows_interpreter = false;
    for (struct slice word; (word = slice_take_word(&rest, " \t\n\"';&|!")).length;) {
        const char *name = arena_copy(reading->arena, word.data, word.length);
        if (is_first && strchr(name, '='))
            continue;
        if (is_first ? strchr(name, '/') && !strpbrk(name + 1, "$`()")
                     : (follows_interpreter || strpbrk(name, "/.")) && is_file(reading, name)) {
            add_from_checkout(reading, OBEYED_PROGRAM, name);
            if (!is_first || name[0] != '/')
                return;
        }
        is_first = false;
        follows_interpreter |= name_is_listed(interpreters, basename(name));
    }
}

static bool names_command(const struct git_setting *setting) {
    static const char *const names[] = {
        "hook.*.command",      "core.fsmonitor", "filter.*.clean",  "filter.*.smudge", "filter.*.process",
        "diff.external",       "diff.*.command", "diff.*.textconv", "merge.*.driver",  "core.editor",
        "sequence.editor",     "core.pager",     "core.askpass",    "core.sshcommand", "credential.helper",
        "credential.*.helper", "gpg.program",    "gpg.*.program"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (git_setting_is(setting, names[i]))
            return true;
    return false;
}

static void read_settings(struct reading *reading, const char *path, unsigned depth) {
    struct arena *arena = reading->arena;
    if (depth > INCLUDE_DEPTH_LIMIT || !add(reading, OBEYED_SETTINGS, path, NULL))
        return;
    AUTO_FREE char *resolved = realpath(path, NULL);
    git_config config = resolved ? git_config_read(arena, AT_FDCWD, resolved) : (git_config){0};
    vector_each (setting, &config) {
        if (!setting->value || !setting->value[0])
            continue;
        if (git_setting_is(setting, "include.path") || git_setting_is(setting, "includeif.*.path"))
            read_settings(reading,
                          path_absolute(arena, path_parent(arena, path), expand(arena, setting->value)),
                          depth + 1);
        else if (git_setting_is(setting, "core.hookspath"))
            add_hooks(reading, setting->value);
        else if (names_command(setting))
            add_command(reading, setting->value);
    }
}

static void read_named(struct reading *reading, const char *folder, const char *name) {
    if (folder && folder[0])
        read_settings(reading,
                      path_absolute(reading->arena, NULL, arena_format(reading->arena, "%s%s", folder, name)),
                      0);
}

obeyed_vector git_obeyed_paths(struct arena *arena, const char *git_folder, const char *checkout) {
    struct reading reading = {.arena = arena, .checkout = checkout ? checkout : git_folder};
    read_named(&reading, "/etc", "/gitconfig");
    read_named(&reading, git_prefix(arena), "/etc/gitconfig");
    read_named(&reading, getenv("GIT_CONFIG_SYSTEM"), "");
    read_named(&reading, getenv("GIT_CONFIG_GLOBAL"), "");
    read_named(&reading, getenv("XDG_CONFIG_HOME"), "/git/config");
    read_named(&reading, location_home(arena), "/.config/git/config");
    read_named(&reading, location_home(arena), "/.gitconfig");
    if (!git_folder)
        return reading.paths;
    const char *common = git_common_folder(arena, git_folder);
    read_named(&reading, common, "/config");
    read_named(&reading, git_folder, "/config.worktree");
    add_hooks(&reading, path_absolute(arena, common, "hooks"));
    return reading.paths;
}
