/* A sandbox never sees the real folder of a repository that it may write: a read-only mount on a file in it
 * is lost when the host's git replaces that file, and cannot keep a new file, such as `commondir`, from
 * redirecting the rest. It sees a shadow, in which the folders of data are the real ones and all else is a
 * copy. Files that are only data are carried across in both directions while it runs. Settings and hooks
 * never come out. */
#pragma once

#include "base/table.h"
#include "netpolicy/git/config.h"
#include "netpolicy/sandbox/plan.h"

/* One git folder: the repository's own, or that of a submodule or a worktree inside it. */
struct shadow_part {
    const char *path; /* below the repository's git folder: "" or "/modules/a" */
    size_t hash_size;
    struct table *carried;    /* by name, each file's state when it was last carried */
    struct table *submodules; /* the paths that its index had at the start */
};

struct shadow {
    struct arena *arena;
    const char *name; /* of the shadow, inside the real folder */
    const char *path; /* of the real folder, for messages */
    int real;
    int copy; /* locked while it is in use */
    struct timespec made;
    VECTOR(struct shadow_part) parts;
};

/* `below` is where the real folder is in the mount, which gains the covers. False with errno set. */
bool shadow_make(struct shadow *shadow, struct mount *mount, const char *below);
/* The folder of a part, below `real` or `copy`; -1 if a link is on the way. */
int shadow_open_part(int top, const struct shadow_part *part);
void shadow_remove(struct shadow *shadow);
void shadow_close(struct shadow *shadow);
