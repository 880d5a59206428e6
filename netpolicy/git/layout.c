#include "netpolicy/git/layout.h"

#include "base/checksum.h"
#include "base/file.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

const char *const git_state_folders[] = {"rebase-merge", "rebase-apply", "sequencer", NULL};
const char *const git_config_files[] = {"config", "config.worktree", NULL};

bool git_is_folder(const entry_vector *entries) {
    return entries_find_any_case(entries, "HEAD") &&
           (entries_find_any_case(entries, "commondir") ||
            (entries_find_any_case(entries, "objects") && entries_find_any_case(entries, "refs")));
}

size_t git_hash_size(const git_config *config) {
    return slice_equals(slice_of(git_config_get(config, "extensions.objectformat")), SLICE("sha256"))
               ? SHA256_SIZE
               : SHA1_SIZE;
}

const char *git_read_pointer(struct arena *arena, const char *folder, const char *name) {
    AUTO_BUFFER struct buffer content = {0};
    if (!folder_read_file(AT_FDCWD, path_absolute(arena, folder, name), PATH_MAX, &content))
        return NULL;
    struct slice text = buffer_slice(&content);
    while (slice_ends_with(text, SLICE("\n")) || slice_ends_with(text, SLICE("\r")))
        text.length--;
    slice_take_prefix(&text, SLICE("gitdir: "));
    return path_absolute(arena, folder, arena_copy(arena, text.data, text.length));
}

const char *git_follow_file(struct arena *arena, const char *folder, const char *name) {
    const char *path = git_read_pointer(arena, folder, name);
    AUTO_FREE char *resolved = path ? realpath(path, NULL) : NULL;
    return resolved ? arena_format(arena, "%s", resolved) : NULL;
}

const char *git_folder_of(struct arena *arena, const char *checkout) {
    const char *named = git_follow_file(arena, checkout, ".git");
    AUTO_FREE char *git = named ? NULL : realpath(path_absolute(arena, checkout, ".git"), NULL);
    return git && folder_has(AT_FDCWD, path_absolute(arena, git, "HEAD")) ? arena_format(arena, "%s", git)
                                                                          : named;
}

const char *git_common_folder(struct arena *arena, const char *git_folder) {
    const char *common = git_follow_file(arena, git_folder, "commondir");
    return common ? common : git_folder;
}

const char *git_find_checkout(struct arena *arena, const char *folder) {
    while (!folder_has(AT_FDCWD, path_absolute(arena, folder, ".git"))) {
        if (!folder[1])
            return NULL;
        folder = path_parent(arena, folder);
    }
    return folder;
}
