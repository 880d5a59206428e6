/* A kept copy: up to ten of the user's folders, as one sandbox left them. docs/reference/copies.md has the
 * format. */
#pragma once

#include "base/process.h"
#include "netpolicy/copy/content.h"

#define COPY_BORROWED_INSIDE "/.borrowed"

struct tip {
    const char *name; /* a full ref name, or "HEAD" if detached; "HEAD" and "refs/stash" can repeat */
    const char *object;
    const char *target; /* of a symbolic ref; else empty */
    bool is_checked_out;
};
typedef VECTOR(struct tip) tip_vector;

struct refs {
    tip_vector tips;
    const char *branch; /* "HEAD" if it is detached */
    const char *head;   /* the commit; empty if there is none yet */
};

struct repository {
    const char *path;       /* in the tree */
    const char *checkout;   /* on the host */
    const char *git_folder; /* on the host */
    bool is_above;          /* the copied folder is only a part of the checkout, and has no git folder */
    bool is_sha256;
    struct refs known;    /* as at the start, plus what has been accepted; the bases stem from `head` */
    struct slice staged;  /* what `git diff-index --cached` said at the start */
    const char *settings; /* the config file that the copy was given */
};

struct copied_folder {
    const char *source;
    const char *target;
};

struct copy {
    struct arena arena;
    const char *name;
    const char *path;      /* its folder in the store */
    const char *data_path; /* the subfolder of `path` that belongs to the owner */
    int lock;              /* `path`, opened */
    int data;
    int bases;
    bool is_locked;
    bool is_root;    /* root runs us, so we must act as the owner */
    uid_t inside_id; /* the owner's user and group in the sandbox for which a new copy is made */

    /* These are stored in the copy's record. */
    const char *id;
    const char *boot;
    uint64_t created; /* seconds since 1970 */
    struct identity owner;
    VECTOR(struct copied_folder) folders;

    int sources[TREE_TOP_LIMIT];
    int trees[TREE_TOP_LIMIT];
    node_vector manifest;
    VECTOR(struct repository) repositories; /* outer ones first */
    const char *scratch;                    /* NULL until copy_make_scratch() */
    int git_status;                         /* the wait status of the last git on the host */
};

void copy_init(struct copy *copy);
void copy_free(struct copy *copy); /* It also goes back to acting as the caller. */
#define AUTO_COPY __attribute__((cleanup(copy_free)))

/* Root reads and writes the files of a copy and of its source only with their owner's rights. */
void copy_act_as_owner(const struct copy *copy);
void copy_act_as_caller(const struct copy *copy);

/* Makes the top folders of the copy readable again, since a sandbox can take that permission away. */
bool copy_unlock_folders(struct copy *copy, struct error *error);
/* Opens the copied folders, and those on the host that are still there. */
bool copy_open_folders(struct copy *copy, struct error *error);
/* Makes the folder `name` in a scratch folder that lasts until copy_free(). It returns the path, or NULL. */
const char *copy_make_scratch(struct copy *copy, const char *name, struct error *error);
void copy_remove_scratch(struct copy *copy);

const char *copy_host_path(struct copy *copy, const char *path);
/* The path as users see it, which is relative to the copied folder if there is only one. */
const char *copy_shown_path(struct copy *copy, const char *path);
/* The innermost repository that holds the path, or NULL. */
struct repository *copy_find_repository(const struct copy *copy, const char *path);
const char *copy_borrowed_path(struct copy *copy, const struct repository *repository);
/* What the file held when it was copied. `node` may be NULL. */
struct content copy_base(const struct copy *copy, const struct tree_node *node);
