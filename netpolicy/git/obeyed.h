/* The files that git on the host obeys or runs, as its settings name them. They need not exist. */
#pragma once

#include "netpolicy/git/config.h"

enum obeyed_kind {
    OBEYED_SETTINGS, /* a file of settings, or one that they include under any condition */
    OBEYED_HOOKS,    /* a folder */
    OBEYED_PROGRAM,  /* a hook that is a link, or a script that a setting runs */
};

struct obeyed_path {
    enum obeyed_kind kind;
    const char *path;     /* absolute, with its links and ".." unresolved */
    const char *relative; /* if it is found from the top of any checkout of the repository; else NULL */
};
typedef VECTOR(struct obeyed_path) obeyed_vector;

/* Lists the paths for the system's and the user's settings, and for those of the repository with this git
 * folder. `git_folder` is NULL for no repository, and `checkout` is NULL for a bare one. */
obeyed_vector git_obeyed_paths(struct arena *arena, const char *git_folder, const char *checkout);
