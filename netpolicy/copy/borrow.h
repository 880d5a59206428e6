/* Lends a repository's objects to its copy, as hard links in the store, which outlast a `git gc` outside. */
#pragma once

#include "netpolicy/copy/copy.h"

/* Lends the objects of git and of git-lfs that are in `common`, the repository's common git folder. */
bool borrow_objects(struct copy *copy, const struct repository *repository, const char *common,
                    bool follows_alternates, struct error *error);
/* Lends only git's own objects, from a git folder that we made. */
bool borrow_more(struct copy *copy, const struct repository *repository, const char *git_folder,
                 struct error *error);
