/* What of the host a sandbox sees: its mounts, and the covers over parts of them. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/slice.h"
#include "netpolicy/mounts/layout.h"

#include <sys/stat.h>

#define FUSE_DEVICE "/dev/fuse"

enum mount_kind {
    MOUNT_SYSTEM, /* read-only */
    MOUNT_DEVICE,
    MOUNT_SCRATCH, /* a writable folder of our own */
    MOUNT_LINK,    /* no mount: `source` is the text of a symbolic link */
    MOUNT_READ_ONLY,
    MOUNT_WRITABLE,
};

/* If two covers have the same path, the kind that comes first here wins. */
enum cover_kind {
    COVER_STAND_IN, /* a file of the same type, empty or with `content` */
    COVER_GATE_GIT,
    COVER_GATE_SETTINGS,
    COVER_READ_ONLY,
    COVER_OPENING, /* the real folder, in front of the gate around it */
    COVER_PIN,     /* the file stays as it is, but cannot be renamed or removed */
};

/* Paths are below the mount: "" or "/a/b". */
struct cover {
    enum cover_kind kind;
    const char *path;
    struct slice content; /* of a stand-in */
    unsigned gate_number;
    bool is_tracked; /* it stands in for a file in git's index, and `content` is what is committed */
    bool is_git_settings;
    bool lacks_credentials; /* `content` is the file without them */
    bool is_obeyed;         /* git on the host runs or obeys what is there */
    bool needs_place;       /* if it is missing, a placeholder is made */
    /* Without this, the folders above it are pinned so that they cannot be renamed and made anew. */
    bool may_move;
    bool may_remove;
};

static inline bool cover_is_gate(const struct cover *cover) {
    return cover->kind == COVER_GATE_GIT || cover->kind == COVER_GATE_SETTINGS;
}

struct mount {
    enum mount_kind kind;
    const char *source;
    const char *target;
    const char *given_path; /* for the user's mounts: absolute, with its links unresolved */
    struct stat status;
    int tree;        /* a detached copy of the source, once it is opened; else -1 */
    int gate;        /* a socket to the mount's gate; 0 if it has none */
    int gate_device; /* the FUSE device, open only in the sandbox's first process */
    bool is_implied; /* the mount around it shows the same file, so it is not attached */
    bool is_public;  /* root's sandbox does not act as its owner */
    bool is_home;
    bool is_agents_home; /* it is in our own state, where no tool of the host's works, so it needs no guard */
    bool is_copied; /* it is planned and surveyed as read-only, and then copies_open() swaps in the copy */
    VECTOR(struct cover) covers; /* outer ones first */
};

typedef VECTOR(struct mount) mount_vector;

struct mounts {
    const char *home;       /* the place of the sandbox's home folder */
    string_vector left_out; /* the paths of a project's mounts that gave way to the user's */
    mount_vector system;
    mount_vector user;  /* outer ones first */
    mount_vector tools; /* read-only mounts and links for the caller's programs; none is inside another */
    mount_vector home_links; /* made in the home folder if they can be; each target is relative to it */
    mount_vector planned;    /* all kinds as they were planned, before copies take the places of some */
};

static inline bool mounts_have_writable(const struct mounts *mounts) {
    vector_each (mount, &mounts->user)
        if (mount->kind == MOUNT_WRITABLE || mount->is_copied)
            return true;
    return false;
}
