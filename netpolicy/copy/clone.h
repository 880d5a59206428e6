/* Gives each checkout in a copy a repository of its own: a plain .git folder, whatever the host's layout. */
#pragma once

#include "base/table.h"
#include "netpolicy/copy/copy.h"

/* Adds the repository whose .git is in this folder to the copy's list, with its refs as they are now. If it
 * returns false, the repository is left out. */
bool clone_find(struct copy *copy, const char *path, struct error *error);
/* Adds the checkout that this top folder is a part of, if there is one. Only its ignore rules count. */
bool clone_find_above(struct copy *copy, const char *path);

/* Call this before the files are copied. What the host commits meanwhile then looks uncommitted in the copy,
 * and never reverted. The keys of `hidden` are paths in the tree. */
bool clone_begin(struct copy *copy, struct repository *repository, const struct table *hidden,
                 struct error *error);
/* Call this after the files are copied. */
bool clone_finish(struct copy *copy, struct repository *repository, struct error *error);
