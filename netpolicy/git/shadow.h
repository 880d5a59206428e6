/* A sandbox never sees the real folder of a repository that it may write: a read-only mount on a file in it
 * is lost when the host's git replaces that file, and cannot keep a new file, such as `commondir`, from
 * redirecting the rest. It sees a shadow, in which the folders of data are the real ones and all else is a
 * copy. Files that are only data are carried across in both directions while it runs. Hooks, and all
 * but a few settings, never come out. */
#pragma once

#include "base/table.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/stamp.h"
#include "netpolicy/sandbox/plan.h"

/* Fingerprints of a state folder on each side, at the start. */
struct shadow_state {
    uint64_t real;
    uint64_t copy;
    bool has_changed_inside;
};

/* One git folder: the repository's own, or that of a submodule or a worktree inside it. */
struct shadow_part {
    const char *path; /* below the repository's git folder: "" or "/modules/a" */
    size_t hash_size;
    struct table submodules;                    /* the paths that its index had at the start */
    git_config settings[GIT_CONFIG_FILE_COUNT]; /* the copy's, at the start */
    struct shadow_state states[GIT_STATE_FOLDER_COUNT];
    struct carried carried[GIT_DATA_FILE_COUNT];
    struct table logs;         /* a struct carried for each, by its path */
    struct buffer packed_refs; /* the copy's, when it was last carried */
};

struct shadow {
    struct arena *arena;
    const char *name; /* of the shadow, inside the real folder */
    const char *path; /* of the real folder, for messages */
    int real;
    int copy;                         /* locked while it is in use */
    struct index_owner owner;         /* on the host, of what the sandbox makes */
    VECTOR(struct shadow_part) parts; /* inner ones first */
};

/* `below` is where the real folder is in the mount, which gains the covers. False with errno set. */
bool shadow_make(struct shadow *shadow, struct mount *mount, const char *below);
/* The folder of a part, below `real` or `copy`; -1 if a link is on the way. */
int shadow_open(int top, const char *path);
void shadow_remove(struct shadow *shadow);
void shadow_close(struct shadow *shadow);
