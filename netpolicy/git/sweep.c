#include "netpolicy/git/sweep.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/shadow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *const project_settings[] = {
    ".vscode",       ".idea",   ".zed",      ".cursor", ".devcontainer",           ".claude",
    ".codex",        ".gemini", ".mcp.json", ".husky",  ".pre-commit-config.yaml", "lefthook.yml",
    ".lefthook.yml", NULL};

struct sweep {
    const struct mount *mount;
    struct timespec since;
    const char *base;            /* the path on the host at which this walk starts */
    const struct shadow *shadow; /* if this walk is in one */
    bool is_whole;
    bool is_in_data;
};

static char in_git_folder; /* what a folder inherits */

/* No program can set this time back. */
static bool has_changed(const struct sweep *sweep, int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_ctim.tv_sec > sweep->since.tv_sec ||
            (status.st_ctim.tv_sec == sweep->since.tv_sec && status.st_ctim.tv_nsec >= sweep->since.tv_nsec));
}

static void make_writable(int folder) {
    struct stat status;
    if (fstat(folder, &status) == 0 && !(status.st_mode & S_IWUSR))
        fchmod(folder, (status.st_mode & 07777) | S_IWUSR);
}

static void disable(struct sweep *sweep, const struct folder *folder, const char *name) {
    char ending[] = "-00000000";
    random_hex(ending + 1, strlen(ending + 1));
    AUTO_FREE char *plain = memory_format("%.200s.disabled", name);
    AUTO_FREE char *other = memory_format("%s%s", plain, folder_has(folder->descriptor, plain) ? ending : "");
    make_writable(folder->descriptor);
    if (renameat(folder->descriptor, name, folder->descriptor, other) < 0) {
        sweep->is_whole = false;
        log_line("cannot disable %s%s/%s, which the sandbox made and which could run code outside it: %m",
                 sweep->base, folder->path, name);
    } else {
        log_line("renamed %s%s/%s to %s: the sandbox made it, and it could run code outside", sweep->base,
                 folder->path, name, other);
    }
}

static void replace(struct sweep *sweep, const struct folder *folder, const char *name,
                    struct slice content) {
    AUTO_FREE char *lock = memory_format("%s.lock", name);
    make_writable(folder->descriptor);
    folder_remove(folder->descriptor, lock);
    if (!folder_write_file(folder->descriptor, name, content, NULL) && folder_has(folder->descriptor, name))
        disable(sweep, folder, name);
}

/* A submodule's git folder names its checkout. */
static bool is_own_worktree(const struct sweep *sweep, const struct folder *folder,
                            const struct git_setting *setting) {
    if (!git_setting_is(setting, "core.worktree") || !setting->value || setting->value[0] != '.')
        return false;
    AUTO_FREE char *path = memory_format("%s%s/%s", sweep->base, folder->path, setting->value);
    /* Within a shadow, the way up is the same as it will be once this folder has moved out. */
    AUTO_ARENA struct arena arena = {0};
    const char *tidied = path_tidy(&arena, path, true);
    AUTO_FREE char *resolved = realpath(tidied, NULL);
    return resolved && strcmp(resolved, tidied) == 0 && path_below(sweep->mount->source, resolved) &&
           !strstr(resolved + strlen(sweep->mount->source), "/.git");
}

/* It is always written anew, so that git cannot read in it what we did not. */
static void clean_config(struct sweep *sweep, const struct folder *folder, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    git_config all = {0};
    git_config kept = {0};
    bool is_read = folder_read_file(folder->descriptor, name, GIT_CONFIG_SIZE_LIMIT, &before) &&
                   git_config_parse(&arena, buffer_slice(&before), &all);
    vector_each (setting, &all)
        if (git_setting_is_harmless(setting) || is_own_worktree(sweep, folder, setting))
            vector_push(&arena, &kept, *setting);
    git_config_write(&kept, &after);
    if (!is_read || kept.count < all.count)
        disable(sweep, folder, name);
    if (!is_read || !slice_equals(buffer_slice(&before), buffer_slice(&after)))
        replace(sweep, folder, name, buffer_slice(&after));
}

static void clean_commondir(struct sweep *sweep, const struct folder *folder) {
    AUTO_BUFFER struct buffer text = {0};
    if (!folder_read_file(folder->descriptor, "commondir", PATH_MAX, &text) ||
        !slice_equals(buffer_slice(&text), SLICE("../..\n")) ||
        !folder_has(folder->descriptor, "../../HEAD") || !strstr(folder->path, "/worktrees/") ||
        (!sweep->shadow && strrchr(folder->path, '/') == folder->path))
        disable(sweep, folder, "commondir");
}

static void clean_hooks(struct sweep *sweep, const struct folder *hooks) {
    vector_each (entry, &hooks->entries)
        if (!strchr(entry->name, '.') && entry->type != DT_DIR)
            disable(sweep, hooks, entry->name);
}

/* `git rebase --continue` obeys these. */
static void clean_state(struct sweep *sweep, const struct folder *state) {
    static const char *const steps[] = {"pick",       "p",     "revert", "reword", "r",     "edit",  "e",
                                        "squash",     "s",     "fixup",  "f",      "break", "b",     "drop",
                                        "d",          "label", "l",      "reset",  "t",     "merge", "m",
                                        "update-ref", "u",     "noop",   "",       NULL};
    vector_each (entry, &state->entries) {
        if (name_is_listed((const char *[]){"strategy", "strategy_opts", "opts", "gpg_sign_opt", NULL},
                           entry->name))
            disable(sweep, state, entry->name);
        if (strcmp(entry->name, "apply-opt") == 0)
            replace(sweep, state, entry->name, SLICE(""));
        if (!slice_ends_with(slice_of(entry->name), SLICE("todo")))
            continue;
        AUTO_BUFFER struct buffer before = {0};
        AUTO_BUFFER struct buffer after = {0};
        folder_read_file(state->descriptor, entry->name, GIT_CONFIG_SIZE_LIMIT, &before);
        for (struct slice rest = buffer_slice(&before); rest.length;) {
            struct slice line = slice_take_until(&rest, '\n');
            char step[16];
            bool is_plain = slice_to_string(slice_take_until(&(struct slice){line.data, line.length}, ' '),
                                            step, sizeof step) &&
                            (name_is_listed(steps, step) && (step[0] || !line.length));
            buffer_append_format(&after, "%s%.*s\n", is_plain || line.data[0] == '#' ? "" : "# ",
                                 SLICE_ARGS(line));
        }
        replace(sweep, state, entry->name, buffer_slice(&after));
    }
}

static bool is_shadow_part(const struct sweep *sweep, const char *path, size_t length) {
    if (sweep->shadow)
        vector_each (part, &sweep->shadow->parts)
            if (slice_equals(slice_of(part->path), (struct slice){path, length}))
                return true;
    return false;
}

static const struct shadow *find_shadow(const struct sweep *sweep, int folder) {
    struct stat here;
    struct stat there;
    vector_each (shadow, &sweep->mount->shadows)
        if (fstat(folder, &here) == 0 && fstat((*shadow)->real, &there) == 0 && file_is_same(&here, &there))
            return *shadow;
    return NULL;
}

static void clean_git_folder(struct sweep *sweep, struct folder *folder) {
    bool is_new = has_changed(sweep, folder->descriptor, ".");
    vector_each (entry, &folder->entries) {
        bool is_suspect = is_new || has_changed(sweep, folder->descriptor, entry->name);
        if (is_suspect &&
            (strcmp(entry->name, "config") == 0 || strcmp(entry->name, "config.worktree") == 0) &&
            entry->type != DT_DIR)
            clean_config(sweep, folder, entry->name);
        else if (is_suspect && strcmp(entry->name, "commondir") == 0)
            clean_commondir(sweep, folder);
    }
}

/* Git would write through a link, in its logs for one. */
static void visit_in_git_folder(struct sweep *sweep, struct folder *folder) {
    const char *name = strrchr(folder->path, '/');
    vector_each (entry, &folder->entries)
        if (entry->type == DT_LNK && has_changed(sweep, folder->descriptor, entry->name) &&
            !strstr(entry->name, ".disabled") && (!name || strcmp(name, "/hooks") != 0))
            disable(sweep, folder, entry->name);
    if (!name || !folder_has(folder->descriptor, "../HEAD"))
        return;
    if (strcmp(name, "/hooks") == 0 && !is_shadow_part(sweep, folder->path, (size_t)(name - folder->path))) {
        bool is_suspect =
            has_changed(sweep, folder->descriptor, "..") || has_changed(sweep, folder->descriptor, ".");
        vector_each (entry, &folder->entries)
            is_suspect |= has_changed(sweep, folder->descriptor, entry->name);
        if (is_suspect)
            clean_hooks(sweep, folder);
    } else if (name_is_listed(git_state_folders, name + 1) &&
               (sweep->shadow || has_changed(sweep, folder->descriptor, ".") ||
                has_changed(sweep, folder->descriptor, "git-rebase-todo"))) {
        clean_state(sweep, folder);
    }
}

static void clean_settings(struct sweep *sweep, const struct folder *folder) {
    vector_each (entry, &folder->entries) {
        if (!name_is_listed(project_settings, entry->name))
            continue;
        AUTO_ARENA struct arena arena = {0};
        AUTO_CLOSE int inner = folder_open(folder->descriptor, entry->name);
        bool is_empty = inner >= 0 && !folder_list(&arena, inner).count;
        if (!is_empty && !covers_have(sweep->mount, arena_format(&arena, "%s/%s", folder->path, entry->name)))
            disable(sweep, folder, entry->name);
    }
}

static void visit(struct folder *folder, void *context);

/* The real folder's settings and hooks were out of reach. What the shadow gained is about to move here. */
static void visit_guarded(struct sweep *sweep, struct folder *folder, const struct shadow *shadow) {
    struct sweep inner = {sweep->mount, sweep->since, shadow->path, shadow, true};
    vector_each (part, &shadow->parts)
        for (const char *const *name = git_data_folders; *name; name++) {
            AUTO_CLOSE int real = shadow_open_part(shadow->real, part);
            AUTO_CLOSE int data = folder_open(real, *name);
            AUTO_FREE char *base = memory_format("%s%s/%s", shadow->path, part->path, *name);
            struct sweep in_data = {sweep->mount, sweep->since, base, NULL, true, true};
            sweep->is_whole &= data < 0 || (folder_walk(data, visit, &in_data) && in_data.is_whole);
        }
    sweep->is_whole &= folder_walk(shadow->copy, visit, &inner) && inner.is_whole;
    vector_each (entry, &folder->entries)
        entry->is_skipped = true;
}

static void visit(struct folder *folder, void *context) {
    struct sweep *sweep = context;
    bool is_git = git_is_folder(&folder->entries);
    const struct shadow *shadow = sweep->shadow || !entries_find(&folder->entries, "HEAD")
                                      ? NULL
                                      : find_shadow(sweep, folder->descriptor);
    if (shadow) {
        visit_guarded(sweep, folder, shadow);
        return;
    }
    if (is_git || sweep->shadow || sweep->is_in_data)
        folder->inherited = &in_git_folder;
    if (is_git && !is_shadow_part(sweep, folder->path, strlen(folder->path)))
        clean_git_folder(sweep, folder);
    if (folder->inherited)
        visit_in_git_folder(sweep, folder);
    AUTO_FREE char *git = memory_format("%s/.git", folder->path);
    if (!sweep->shadow && !sweep->is_in_data &&
        (!folder->path[0] || (entries_find(&folder->entries, ".git") && covers_have(sweep->mount, git))))
        clean_settings(sweep, folder);
}

bool sweep_mount(const struct mount *mount, struct timespec since) {
    struct sweep sweep = {mount, since, mount->source, NULL, true};
    return folder_walk(mount->folder, visit, &sweep) && sweep.is_whole;
}
