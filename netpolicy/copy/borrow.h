/* Lends a repository's objects to its copy, as hard links in the store, which outlast a `git gc` outside. */
#pragma once

#include "netpolicy/copy/copy.h"

/* Git's and git-lfs's, from the common git folder. */
bool borrow_objects(struct copy *copy, const struct repository *repository, const char *common,
                    bool follows_alternates, struct error *error);
/* Git's alone, from a git folder of ours. */
bool borrow_more(struct copy *copy, const struct repository *repository, const char *git_folder,
                 struct error *error);
