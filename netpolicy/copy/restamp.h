/* Makes git's index fit the copy's files, so that the first `git status` inside need not read them all. */
#pragma once

#include "netpolicy/copy/copy.h"

/* Also marks the hidden files as not checked out, lest they look deleted. `git_folder` is the copy's, while
 * it still has none of the repository's settings. */
bool restamp_index(struct copy *copy, const struct repository *repository, const char *git_folder,
                   struct error *error);
