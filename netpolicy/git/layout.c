#include "netpolicy/git/layout.h"

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

const char *const git_data_folders[] = {"objects", "refs",     "logs",     "info",
                                        "lfs",     "reftable", "rr-cache", NULL};
const char *const git_state_folders[] = {"rebase-merge", "rebase-apply", "sequencer", NULL};
const char *const git_config_files[] = {"config", "config.worktree"};
const char *const git_data_files[] = {"packed-refs",
                                      "shallow",
                                      "index",
                                      "HEAD",
                                      "ORIG_HEAD",
                                      "FETCH_HEAD",
                                      "MERGE_HEAD",
                                      "MERGE_MSG",
                                      "MERGE_MODE",
                                      "MERGE_RR",
                                      "MERGE_AUTOSTASH",
                                      "AUTO_MERGE",
                                      "SQUASH_MSG",
                                      "COMMIT_EDITMSG",
                                      "CHERRY_PICK_HEAD",
                                      "REVERT_HEAD",
                                      "REBASE_HEAD",
                                      "BISECT_HEAD",
                                      "BISECT_START",
                                      "BISECT_LOG",
                                      "BISECT_TERMS",
                                      "BISECT_NAMES",
                                      "BISECT_EXPECTED_REV",
                                      "BISECT_ANCESTORS_OK",
                                      "BISECT_FIRST_PARENT",
                                      "description"};

bool git_is_folder(const entry_vector *entries) {
    return entries_find(entries, "HEAD") &&
           (entries_find(entries, "commondir") ||
            (entries_find(entries, "objects") && entries_find(entries, "refs")));
}

size_t git_hash_size(const git_config *config) {
    return slice_equals(slice_of(git_config_get(config, "extensions.objectformat")), SLICE("sha256")) ? 32
                                                                                                      : 20;
}

const char *git_follow_file(struct arena *arena, const char *folder, const char *name) {
    AUTO_BUFFER struct buffer content = {0};
    if (!folder_read_file(AT_FDCWD, path_absolute(arena, folder, name), PATH_MAX, &content))
        return NULL;
    struct slice text = slice_trim(buffer_slice(&content));
    slice_take_prefix(&text, SLICE("gitdir: "));
    AUTO_FREE char *resolved =
        realpath(path_absolute(arena, folder, arena_copy(arena, text.data, text.length)), NULL);
    return resolved ? arena_format(arena, "%s", resolved) : NULL;
}
