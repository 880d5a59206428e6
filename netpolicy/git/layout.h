/* What is where in a git folder (gitrepository-layout(5)). */
#pragma once

#include "base/folder.h"
#include "netpolicy/git/config.h"
#include "netpolicy/host/names.h"

/* The state folders are those of a rebase, a cherry-pick or the like that is under way. Both lists end with
 * NULL. */
extern const char *const git_state_folders[];
extern const char *const git_config_files[];

/* Whether git would take a folder with these entries for the git folder of a repository or of a worktree. */
bool git_is_folder(const entry_vector *entries);
size_t git_hash_size(const git_config *config);
/* The path in a .git file or the like; or NULL. */
const char *git_read_pointer(struct arena *arena, const char *folder, const char *name);
/* Like git_read_pointer(), with links resolved. It returns NULL if the path does not exist. */
const char *git_follow_file(struct arena *arena, const char *folder, const char *name);
/* The canonical git folder of the checkout whose top is at this path; or NULL. */
const char *git_folder_of(struct arena *arena, const char *checkout);
/* For a worktree's git folder, that of its repository. For any other, `git_folder` itself. */
const char *git_common_folder(struct arena *arena, const char *git_folder);

/* The nearest folder with a .git, at or above an absolute path; or NULL. */
const char *git_find_checkout(struct arena *arena, const char *folder);
