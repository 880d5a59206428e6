/* What the launcher found in the mounts, as it hands that to the gate, the watcher and the sweeper. The
 * record of a run is a file of these, to which facts are only added. */
#pragma once

#include "base/buffer.h"
#include "base/process.h"

/* Each has a path on the host. The numbers are stored, so new kinds go at the end. */
enum fact_kind {
    FACT_MOUNT,    /* a writable folder; text: its identity; number: 1 for the sandbox's home */
    FACT_OWNER,    /* of that folder; text: "USER GROUP" */
    FACT_GIT,      /* the git program; text: the caller's home folder */
    FACT_READABLE, /* what git needs beside the mounts */
    FACT_GATED_GIT,
    FACT_GATED_SETTINGS,
    FACT_HIDDEN,    /* text: what is shown in its place */
    FACT_HOOKS,     /* git runs what is here, though the name does not say so */
    FACT_INCLUDED,  /* git reads settings from here, though the name does not say so */
    FACT_CHECKOUT,  /* text: its git folder */
    FACT_SUBMODULE, /* no other repository can be put here; text: its identity, or if number is 1 its .git's
                     */
    FACT_TIPS,      /* of a git folder; text: from `git show-ref`; number: 1 for a worktree's */
    FACT_RELATIVE, /* git obeys this relative path in any checkout of the repository, or if number is 1 of any
                    */
    FACT_STAMP,    /* text: the identity or stamp of something that the user already had */
    FACT_READ_ONLY,   /* a file of settings that was there at launch */
    FACT_PLACEHOLDER, /* number: 1 if it is to be removed at the end */
    FACT_COVER,       /* text: the mount's path inside, its own below that and a stand-in's content, with NULs
                         between; number: cover_flags */
    FACT_COMPLETE,    /* the command was started */
    FACT_UNCOVERED,   /* from the watcher: the sandbox could have put something here */
    FACT_SWEPT,       /* from the sweeper */
    FACT_LATER_TIP,   /* like FACT_TIPS, for a branch that was moved outside before the sandbox moved it */
    FACT_FROZEN,      /* the sandbox cannot change this file, and may not see its real content */
    FACT_OWN_REMOTES, /* the sandbox may have moved the remote-tracking branches of this git folder */
    FACT_COMMITTED_ENV_FILE, /* it has no cover; text: its stamp */
    FACT_IMAGE,              /* the sandbox runs on this image, as its root */
    FACT_AGENT_FOLDER, /* a place of the host's agents that meets the mount; text: its name below their folder
                        */
    FACT_KIND_COUNT,
};

enum cover_flags {
    COVERS_SECRET = 1 << 0,
    COVERS_OBEYED = 1 << 1,
    COVERS_REMOVABLE = 1 << 2,
    COVERS_FOR_GOOD = 1 << 3, /* a lost cover cannot be put back */
};

struct fact {
    enum fact_kind kind;
    unsigned mount; /* which of the user's mounts it was found in */
    const char *path;
    struct slice text; /* has a NUL behind it */
    unsigned number;
};
typedef VECTOR(struct fact) fact_vector;

/* It copies the path and the text. */
void facts_add(struct arena *arena, fact_vector *facts, struct fact fact);
/* The first fact of this kind with this path, or NULL. A NULL path matches any. */
const struct fact *facts_find(const fact_vector *facts, enum fact_kind kind, const char *path);
/* The first fact of this kind for one mount, or NULL. */
const struct fact *facts_find_in(const fact_vector *facts, enum fact_kind kind, unsigned mount);
struct identity facts_owner(const fact_vector *facts, unsigned mount);
uid_t facts_inside_id(const fact_vector *facts); /* the command's user and group in the sandbox */

/* `record` is open for appending. These return false with errno set. */
bool facts_write(int record, const struct fact *facts, size_t count);
bool facts_read(struct arena *arena, int record, fact_vector *facts);
