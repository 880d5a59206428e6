/* What a path behind the gate is to git, which decides what the sandbox may do with it. */
#pragma once

#include "netpolicy/gate/gate.h"

#include <limits.h>
#include <sys/stat.h>

enum role {
    ROLE_OTHER,    /* git does not know it: some tool's own */
    ROLE_DATA,     /* git only reads and writes it */
    ROLE_REF,      /* like data, but git removes it only while it holds the ref's lock */
    ROLE_TABLE,    /* a reftable, which git removes only once it is unlisted */
    ROLE_OBJECT,   /* it can be added, and never changed or removed */
    ROLE_REFUSED,  /* it can only be read */
    ROLE_STAND_IN, /* the sandbox reads `stand_in` in its place */
    ROLE_ABSENT,   /* below a hidden folder */

    /* These are written through a draft, and reach the host once they are judged. */
    ROLE_SETTINGS,
    ROLE_INDEX,
    ROLE_HEAD,
    ROLE_COMMONDIR,
    ROLE_TABLE_LIST,
    ROLE_STATE,
    ROLE_CONFLICTS,
    /* The draft of one of these stays in the sandbox's view. */
    ROLE_HOOK,
    ROLE_PROJECT, /* unless the user already had its content */
};

struct gate_place {
    struct gate *gate;
    const struct gated_folder *folder;
    const char *below; /* the part of `path` that is below the folder: "" or "/a/b" */
    const char *name;  /* the last part */
    size_t
        git_length; /* of the part of `path` that is the git folder: a submodule's or worktree's, if in one */
    size_t common_length; /* like `git_length`, but in a worktree it ends at the repository's git folder */
    enum role role;       /* for a lock, that of the file that it locks */
    bool is_lock;
    bool is_kept;            /* the repository does not open, or loses work, without it */
    bool is_stable;          /* a folder that stays once it is there, so the kernel may remember it */
    bool is_worktree;        /* it is a worktree's git folder */
    bool is_in_own_worktree; /* in a worktree that this sandbox made, or whose checkout is gone */
    bool holds_remotes;      /* it stores remote-tracking branches */
    const char *refusal;     /* for ROLE_REFUSED */
    struct slice stand_in;
    char path[PATH_MAX]; /* on the host */
};

int place_find(struct gate_place *place, struct gate *gate, const struct gated_folder *folder,
               const char *below);
/* Adds a notice, and returns EPERM. */
int place_refuse(const struct gate_place *place, const char *why);
void place_note_own(const struct gate_place *place);
/* Locks a worktree's git folder until the gate ends, so that no other sandbox prunes it because it cannot see
 * the checkout. */
void place_claim_worktree(const struct gate_place *place);
bool place_is_own(const struct gate_place *place);
/* Whether one of the folder's `exceptions` lies at, above or below this place. */
bool place_holds_exception(const struct gate_place *place);

/* The functions below act on the real file, and follow no link. The last two return a descriptor, or -1 with
 * errno set. */
int place_status(const struct gate_place *place, struct stat *status);
/* Appends the content of the file at the first `length` bytes of the path, and then `ending`. */
int place_read(const struct gate_place *place, size_t length, const char *ending, size_t limit,
               struct buffer *content);
int place_remove(const struct gate_place *place, int flags); /* the flags are those of unlinkat() */
int place_open(const struct gate_place *place, int flags, mode_t mode);
int place_open_parent(const struct gate_place *place);

static inline bool role_is_drafted(enum role role) {
    return role >= ROLE_SETTINGS;
}

static inline bool role_is_held(enum role role) {
    return role >= ROLE_HOOK;
}
