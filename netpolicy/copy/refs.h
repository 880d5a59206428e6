/* Asks git for a repository's refs, stashes and HEAD. */
#pragma once

#include "netpolicy/copy/git.h"

#define REFS_DETACHED "HEAD"
#define REFS_STASH "refs/stash"

/* If `view` is NULL, this reads the repository on the host. Otherwise it reads the copy's, through `view`, a
 * git folder of ours that links to it. */
bool refs_read(struct copy *copy, const struct repository *repository, const char *view, struct refs *refs,
               struct error *error);
/* Adds what git listed. A line has an object, a name, a symbolic ref's target, a word if it is checked out,
 * and "*" if it is HEAD. */
bool refs_parse(struct arena *arena, struct slice listing, bool is_sha256, struct refs *refs,
                struct error *error);
const struct tip *refs_find(const struct refs *refs, const char *name); /* the last one, or NULL */
const char *refs_short_name(const char *name);
