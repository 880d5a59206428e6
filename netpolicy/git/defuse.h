/* Takes the means to run a program out of what a sandbox has made. Each step says what it changed. */
#pragma once

#include "netpolicy/files/folder.h"

struct suspect {
    const char *mount; /* its source */
    const char *path;  /* of the folder, on the host */
    const struct folder *folder;
    bool has_failed;
};

void defuse_by_renaming(struct suspect *suspect, const char *name); /* to NAME.disabled */
void defuse_link(struct suspect *suspect, const char *name);
/* For a git folder, its `hooks`, and its folder of a rebase or the like. */
void defuse_git_folder(struct suspect *suspect);
void defuse_hooks(struct suspect *suspect);
void defuse_state(struct suspect *suspect);
/* For a git folder that has not changed itself: a worktree's may have lost its repository. */
void defuse_orphan(struct suspect *suspect);
