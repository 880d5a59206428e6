#include "netpolicy/git/defuse.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/git/layout.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef bool setting_test(const struct suspect *suspect, const struct git_setting *setting);

static int writable_folder(const struct suspect *suspect) {
    int folder = suspect->folder->descriptor;
    struct stat status;
    if (fstat(folder, &status) == 0 && !(status.st_mode & S_IWUSR))
        fchmod(folder, (status.st_mode & 07777) | S_IWUSR);
    return folder;
}

static void give_up(struct suspect *suspect, const char *name) {
    suspect->has_failed = true;
    log_line("cannot disable %s/%s, which could run code outside the sandbox: %m", suspect->path, name);
}

void defuse_by_renaming(struct suspect *suspect, const char *name) {
    int folder = writable_folder(suspect);
    char ending[] = "-00000000";
    random_hex(ending + 1, strlen(ending + 1));
    AUTO_FREE char *plain = memory_format("%.200s.disabled", name);
    AUTO_FREE char *other = memory_format("%s%s", plain, folder_has(folder, plain) ? ending : "");
    if (renameat(folder, name, folder, other) < 0) {
        give_up(suspect, name);
        return;
    }
    log_line("renamed %s/%s to %s: it was made while the sandbox ran, and could run code outside",
             suspect->path, name, other);
    struct entry *entry = entries_find(&suspect->folder->entries, name);
    if (entry) /* so that the walk still enters it */
        entry->name = arena_format(suspect->folder->arena, "%s", other);
}

/* Under any other name it could still be a branch's log. */
void defuse_link(struct suspect *suspect, const char *name) {
    if (unlinkat(writable_folder(suspect), name, 0) < 0)
        give_up(suspect, name);
    else
        log_line("removed the link %s/%s: it was made while the sandbox ran, and git would follow it",
                 suspect->path, name);
}

static void replace(struct suspect *suspect, const char *name, struct slice content) {
    int folder = writable_folder(suspect);
    AUTO_FREE char *lock = memory_format("%s.lock", name);
    folder_remove(folder, lock);
    if (!folder_write_file(folder, name, content, NULL) && folder_has(folder, name))
        defuse_by_renaming(suspect, name);
}

/* A submodule's git folder names its checkout. */
static bool is_own_worktree(const struct suspect *suspect, const struct git_setting *setting) {
    if (!git_setting_is(setting, "core.worktree") || !setting->value || setting->value[0] != '.')
        return false;
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_tidy(&arena, path_absolute(&arena, suspect->path, setting->value), true);
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *below = resolved ? path_below(suspect->mount, resolved) : NULL;
    return below && strcmp(resolved, path) == 0 && !strstr(below, "/.git");
}

static bool is_plain_setting(const struct suspect *suspect, const struct git_setting *setting) {
    return git_setting_is_harmless(setting) || is_own_worktree(suspect, setting);
}

/* Of a cherry-pick or a revert. */
static bool is_plain_option(const struct suspect *suspect, const struct git_setting *setting) {
    return strncmp(setting->key, "strategy", strlen("strategy")) != 0 &&
           strcmp(setting->key, "gpg-sign") != 0;
}

/* It is always written anew, so that git cannot read in it what we did not. */
static void keep_settings(struct suspect *suspect, const char *name, setting_test *is_kept) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    git_config all = {0};
    git_config kept = {0};
    if (!folder_has(suspect->folder->descriptor, name))
        return;
    bool is_read = folder_read_file(suspect->folder->descriptor, name, GIT_CONFIG_SIZE_LIMIT, &before) &&
                   git_config_parse(&arena, buffer_slice(&before), &all);
    vector_each (setting, &all)
        if (is_kept(suspect, setting))
            vector_push(&arena, &kept, *setting);
    git_config_write(&kept, &after);
    if (!is_read || kept.count < all.count)
        defuse_by_renaming(suspect, name);
    if (!is_read || !slice_equals(buffer_slice(&before), buffer_slice(&after)))
        replace(suspect, name, buffer_slice(&after));
}

static bool is_worktree_in_its_place(const struct folder *folder) {
    AUTO_BUFFER struct buffer text = {0};
    return strstr(folder->path, "/worktrees/") && folder_has(folder->descriptor, "../../HEAD") &&
           folder_read_file(folder->descriptor, "commondir", PATH_MAX, &text) &&
           slice_equals(buffer_slice(&text), SLICE("../..\n"));
}

void defuse_git_folder(struct suspect *suspect) {
    for (size_t i = 0; i < GIT_CONFIG_FILE_COUNT; i++)
        keep_settings(suspect, git_config_files[i], is_plain_setting);
    if (folder_has(suspect->folder->descriptor, "commondir") && !is_worktree_in_its_place(suspect->folder))
        defuse_by_renaming(suspect, "commondir");
}

/* Git takes settings and hooks from a common folder that has no HEAD, which the sweep takes for an ordinary
 * one. */
void defuse_orphan(struct suspect *suspect) {
    int folder = suspect->folder->descriptor;
    if (folder_has(folder, "commondir") && !folder_has(folder, "../../HEAD"))
        defuse_by_renaming(suspect, "commondir");
}

void defuse_hooks(struct suspect *suspect) {
    vector_each (entry, &suspect->folder->entries)
        if (!strchr(entry->name, '.') && entry->type == DT_REG)
            defuse_by_renaming(suspect, entry->name);
}

static bool is_plain_step(struct slice line) {
    static const char *const steps[] = {"pick",       "p",     "revert", "reword", "r",     "edit",  "e",
                                        "squash",     "s",     "fixup",  "f",      "break", "b",     "drop",
                                        "d",          "label", "l",      "reset",  "t",     "merge", "m",
                                        "update-ref", "u",     "noop",   NULL};
    char step[16];
    return !line.length || line.data[0] == '#' ||
           (slice_to_string(slice_take_until(&line, ' '), step, sizeof step) && name_is_listed(steps, step));
}

static void keep_plain_steps(struct suspect *suspect, const char *name) {
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    bool is_plain = true;
    folder_read_file(suspect->folder->descriptor, name, GIT_CONFIG_SIZE_LIMIT, &before);
    for (struct slice rest = buffer_slice(&before); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        is_plain &= is_plain_step(line);
        buffer_append_format(&after, "%s%.*s\n", is_plain_step(line) ? "" : "# ", SLICE_ARGS(line));
    }
    replace(suspect, name, buffer_slice(&after));
    if (!is_plain)
        log_line("made comments of the steps in %s/%s that run a command", suspect->path, name);
}

/* `git rebase --continue` and its kin obey these. */
void defuse_state(struct suspect *suspect) {
    static const char *const naming_programs[] = {"strategy", "strategy_opts", "gpg_sign_opt", NULL};
    vector_each (entry, &suspect->folder->entries) {
        if (entry->type != DT_REG)
            continue;
        if (name_is_listed(naming_programs, entry->name))
            defuse_by_renaming(suspect, entry->name);
        else if (strcmp(entry->name, "opts") == 0)
            keep_settings(suspect, entry->name, is_plain_option);
        else if (strcmp(entry->name, "apply-opt") == 0)
            replace(suspect, entry->name, SLICE(""));
        else if (slice_ends_with(slice_of(entry->name), SLICE("todo")))
            keep_plain_steps(suspect, entry->name);
    }
}
