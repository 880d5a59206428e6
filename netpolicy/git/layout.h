/* What is where in a git folder (gitrepository-layout(5)). */
#pragma once

#include "netpolicy/files/folder.h"
#include "netpolicy/files/names.h"
#include "netpolicy/git/config.h"

#define SHADOW_PREFIX "netpolicy-"
#define GIT_LOGS "logs"

enum {
    GIT_STATE_FOLDER_COUNT = 3,
    GIT_CONFIG_FILE_COUNT = 2,
    GIT_DATA_FILE_COUNT = 26,
};

/* Folders from which git takes only data, and those of a rebase, a cherry-pick or the like that is under way.
 * Both lists end with NULL. */
extern const char *const git_data_folders[];
extern const char *const git_state_folders[GIT_STATE_FOLDER_COUNT + 1];
extern const char *const git_config_files[GIT_CONFIG_FILE_COUNT];
extern const char *const git_data_files[GIT_DATA_FILE_COUNT];

/* Whether git would take it for a repository's own folder, or for a worktree's. */
bool git_is_folder(const entry_vector *entries);
size_t git_hash_size(const git_config *config);
/* The folder that a .git file names, with links resolved; or NULL. */
const char *git_follow_file(struct arena *arena, const char *folder, const char *name);
