/* The two ways in which git is run for a copy. Both run it as the copy's owner. */
#pragma once

#include "netpolicy/copy/copy.h"
#include "netpolicy/git/run.h"

enum git_place {
    GIT_ON_HOST,
    /* In the other two places git is confined, and the call's `folder` is a git folder of ours in the scratch
     * folder. It has no network, none of the caller's variables or settings, and limits on memory and time.
     */
    GIT_IN_SCRATCH, /* writes in the scratch folder, and reads the borrowed objects */
    GIT_IN_COPY,    /* also reads the copy, and writes nowhere */
};

bool copy_git(struct copy *copy, enum git_place place, struct git_call call, struct buffer *output,
              struct error *error);
/* Runs git on the host in this repository. If the repository is gone, git does not look for another around
 * it. */
bool copy_git_in(struct copy *copy, const struct repository *repository, struct git_call call,
                 struct buffer *output, struct error *error);

/* Makes the HEAD and the config file of a bare repository. The caller adds the objects and refs. */
bool copy_git_make_folder(const char *path, bool is_sha256, struct slice head, struct error *error);
/* Makes an empty bare repository in the scratch folder. It returns the path, or NULL. */
const char *copy_git_make_scratch(struct copy *copy, const char *name, bool is_sha256, struct error *error);
/* The variable that lends git the objects in this folder's "objects". */
const char *copy_git_alternate(struct copy *copy, const char *folder);
/* Appends the path with the quotes and escapes that git reads. */
void copy_git_append_quoted(struct buffer *out, const char *path);
/* The commit, or the empty tree if there is none. */
const char *copy_git_tree(const struct repository *repository, const char *commit);
