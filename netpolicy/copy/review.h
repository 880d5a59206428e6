/* What a sandbox has changed in its copy. Finding that out changes nothing on the host. */
#pragma once

#include "base/table.h"
#include "netpolicy/copy/copy.h"

/* A file that differs between the commit that the copy started from and the one that it is on. */
struct edit {
    const char *path;
    const char *object;
    struct content content; /* only the mode is set, unless the file in the copy has changed too */
};

struct commit {
    const char *id;
    const char *subject;
};

struct history {
    struct repository *repository;
    const char *problem; /* why its commits cannot be read; the rest is then empty */
    const char *remark;  /* what else in its git folder cannot be accepted */
    /* Like `remark`, but no reason to keep the copy; it is printed after the git folder's path. */
    const char *loss;
    struct refs now;
    tip_vector tips;       /* those that are new or have moved */
    const char *incoming;  /* a repository of ours with the new objects, checked */
    const char *revisions; /* the new commits, as `git log --stdin` takes them */
    VECTOR(struct commit) commits;
    string_vector touched; /* the paths that they change */
    bool descends;         /* the copy's HEAD descends from the commit that it started from */
    bool is_rewound;       /* the copy's HEAD is an ancestor of that commit */
    VECTOR(struct edit) edits;
    int blobs;
};

/* A folder that became a file, or the reverse, is two changes. */
struct change {
    const char *path;
    const struct tree_node *before; /* NULL if it was added */
    const struct tree_node *after;  /* NULL if it was deleted */
    bool is_folder;
    bool is_implied; /* a folder that comes or goes with what is in it */
    bool is_hidden;  /* the host has a file at this path that was hidden from the sandbox */
    /* If not 0, the length of the path up to the part that git ignores, or that tools run by themselves. */
    size_t ignored;
    size_t guarded;
    struct history *history; /* or NULL */
    struct edit *edit;       /* or NULL */
    bool is_committed;       /* the file has the content of its edit */
    /* A commit changed the file, but it is again as it was at the start, or again missing. */
    bool is_taken_back;
};

struct review {
    struct copy *copy;
    node_vector nodes;             /* of the copy as it is: only its folders, and files named HEAD */
    VECTOR(struct change) changes; /* in the order of tree_compare(), and then those that were taken back */
    size_t special_count;          /* sockets and pipes, which hold nothing to bring */
    VECTOR(struct history) histories;
    struct table edits;
    struct table hidden;         /* the manifest's nodes for what the sandbox was not shown */
    const char *home;            /* the user's home folder, if it is in the tree */
    string_vector obeyed;        /* paths in the tree that the host's git or a linked setting leads to */
    string_vector agent_folders; /* copied folders in which the host's agents obey anything */
};

bool review_make(struct review *review, struct copy *copy, struct error *error);
void review_free(struct review *review);
#define AUTO_REVIEW __attribute__((cleanup(review_free)))
/* The hidden file at this path, or the hidden folder that holds it; or NULL. */
const struct tree_node *review_find_hidden(const struct review *review, const char *path);
bool review_is_empty(const struct review *review);
