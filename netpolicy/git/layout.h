/* What is where in a git folder (gitrepository-layout(5)). */
#pragma once

#include "netpolicy/files/folder.h"
#include "netpolicy/git/config.h"

#define SHADOW_PREFIX "netpolicy-"

/* Folders from which git takes only data. Each list ends with NULL. */
extern const char *const git_data_folders[];
/* Those of a rebase, a cherry-pick or the like that is under way. */
extern const char *const git_state_folders[];

bool name_is_listed(const char *const *names, const char *name);
/* Whether git would take it for a repository's own folder, or for a worktree's. */
bool git_is_folder(const entry_vector *entries);
/* HEAD, the index and the other files that are only data. */
bool git_is_data_file(const char *name);
size_t git_hash_size(const git_config *config);
/* The folder that a .git file names, with links resolved; or NULL. */
const char *git_follow_file(struct arena *arena, const char *folder, const char *name);
