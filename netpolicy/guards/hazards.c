#include "netpolicy/guards/hazards.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/setting_kinds.h"
#include "netpolicy/git/steps.h"
#include "netpolicy/host/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

struct search {
    struct arena *arena;
    const char *path;
    const char *top;
    string_vector stamps;
};

/* The file's name is part of its stamp, since content that was harmless under one name may not be under
 * another. */
static void note(struct search *search, const struct folder *folder, const char *name) {
    vector_push(search->arena, &search->stamps,
                arena_format(search->arena, "%s/%s",
                             stamp_take(search->arena, folder->descriptor, name, STAMP_CHANGED), name));
}

/* core.worktree is harmless if it names the repository's own checkout in the mount, as it does in a
 * submodule. */
static bool is_own_checkout(const struct search *search, const struct folder *folder,
                            const struct git_setting *setting) {
    if (!git_setting_is(setting, "core.worktree") || !setting->value || setting->value[0] != '.')
        return false;
    AUTO_ARENA struct arena arena = {0};
    const char *path =
        path_tidy(&arena, arena_format(&arena, "%s%s/%s", search->path, folder->path, setting->value), true);
    const char *back = git_follow_file(&arena, path, ".git");
    AUTO_FREE char *resolved =
        realpath(arena_format(&arena, "%s%s/%s", search->path, folder->path, setting->value), NULL);
    return resolved && strcmp(resolved, path) == 0 && path_below(search->top, path) &&
           (!back || strcmp(back, arena_format(&arena, "%s%s", search->path, folder->path)) == 0) &&
           !strcasestr(path_below(search->top, path), "/.git");
}

static bool has_plain_settings(const struct search *search, const struct folder *folder, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    git_config config = {0};
    if (!folder_read_file(folder->descriptor, name, GIT_CONFIG_SIZE_LIMIT, &text))
        return errno == ENOENT;
    bool is_plain =
        git_config_parse(&arena, buffer_slice(&text), &config) && !slice_has(buffer_slice(&text), 0);
    vector_each (setting, &config)
        is_plain &= git_setting_kind(setting) != SETTING_MAY_RUN || is_own_checkout(search, folder, setting);
    return is_plain;
}

static void ignore_entry(const struct index_entry *entry, void *context) {
}

static bool has_plain_index(const struct folder *folder, bool is_worktree) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer index = {0};
    git_config config = git_config_read(&arena, folder->descriptor, is_worktree ? "../../config" : "config");
    if (!folder_read_file(folder->descriptor, "index", GIT_INDEX_SIZE_LIMIT, &index))
        return errno == ENOENT;
    return git_index_read(buffer_slice(&index), git_hash_size(&config), ignore_entry, NULL);
}

/* A worktree's commondir must lead to a real git folder. Git would also take settings and hooks from a folder
 * with no HEAD, which the sweep does not check. */
static bool is_worktree_in_its_place(const struct folder *folder) {
    AUTO_BUFFER struct buffer text = {0};
    return folder_read_file(folder->descriptor, "commondir", PATH_MAX, &text) &&
           slice_equals(buffer_slice(&text), SLICE("../..\n")) &&
           folder_has(folder->descriptor, "../../HEAD") && !folder_has(folder->descriptor, "../../commondir");
}

static void search_git_folder(struct search *search, const struct folder *folder) {
    bool is_worktree = folder_has(folder->descriptor, "commondir");
    for (const char *const *name = git_config_files; *name; name++)
        if (!has_plain_settings(search, folder, *name))
            note(search, folder, *name);
    if (is_worktree && !is_worktree_in_its_place(folder))
        note(search, folder, "commondir");
    if (!has_plain_index(folder, is_worktree))
        note(search, folder, "index");
}

static bool has_plain_state(const struct folder *folder, const char *name) {
    AUTO_BUFFER struct buffer text = {0};
    return !git_state_file_matters(name) ||
           (folder_read_file(folder->descriptor, name, GIT_CONFIG_SIZE_LIMIT, &text) &&
            git_state_file_is_plain(name, buffer_slice(&text)));
}

static void visit(struct folder *folder, void *context) {
    struct search *search = context;
    const char *name = folder->path[0] ? strrchr(folder->path, '/') + 1 : "";
    bool is_hooks = name_may_mean(name, "hooks");
    bool is_state = name_is_listed(git_state_folders, name);
    bool is_gits =
        (is_hooks || is_state) && folder_has(folder->descriptor, "../HEAD") &&
        (folder_has(folder->descriptor, "../objects") || folder_has(folder->descriptor, "../commondir"));
    if (git_is_folder(&folder->entries))
        search_git_folder(search, folder);
    vector_each (entry, &folder->entries)
        if (entry->type == DT_LNK ||
            (is_gits && is_hooks && !slice_ends_with(slice_of(entry->name), SLICE(".sample"))) ||
            (is_gits && is_state && !has_plain_state(folder, entry->name)))
            note(search, folder, entry->name);
}

string_vector hazards_find(struct arena *arena, int git_folder, const char *path, const char *top) {
    struct search search = {.arena = arena, .path = path, .top = top};
    if (!folder_walk(git_folder, ".", visit, &search))
        vector_push(arena, &search.stamps, "unreadable");
    return search.stamps;
}

const char *hazards_excuse_gated(struct arena *arena, int git_folder) {
    return arena_format(arena, "gated %s", stamp_take(arena, git_folder, "", STAMP_IDENTITY));
}

const char *hazards_excuse_pointer(struct arena *arena, int checkout, const char *path) {
    const char *target = git_follow_file(arena, path, ".git");
    AUTO_FREE char *linked = realpath(path_absolute(arena, path, ".git"), NULL);
    return arena_format(arena, "%s %s", stamp_take(arena, checkout, ".git", STAMP_CHANGED),
                        target                                                 ? target
                        : linked && strcmp(strrchr(linked, '/'), "/.git") != 0 ? linked
                                                                               : "");
}
