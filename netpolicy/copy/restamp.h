/* Makes git's index fit the copy's files, so that the first `git status` inside need not read them all. */
#pragma once

#include "netpolicy/copy/copy.h"

/* It also marks the hidden files as skip-worktree, so that they do not look deleted. `git_folder` is the
 * copy's, and must not have the repository's settings yet. */
bool restamp_index(struct copy *copy, const struct repository *repository, const char *git_folder,
                   struct error *error);
