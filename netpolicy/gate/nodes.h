/* The kernel's inodes. A node stands for a path, and while it is open for one file, since git puts a new file
 * at the same path with each write. The root has one child for each gated folder, named by its number. */
#pragma once

#include "netpolicy/gate/files.h"

struct node {
    struct node *parent;
    char *name;          /* NULL once the path means another file */
    uint64_t references; /* the kernel's, and one for each child */
    struct stat status;  /* as the kernel was last told */
    unsigned open_count;
    bool was_opened;
    struct open_file file; /* while it is open */
    struct list link;
};

struct nodes {
    struct gate *gate;
    struct node root;
    struct table by_name;
    struct list all;
    size_t count;
};

/* `name` is that of a child of the node, or NULL for the node itself. */
int nodes_find_place(struct nodes *nodes, const struct node *node, const char *name,
                     struct gate_place *place);
/* Returns the node with one more reference, or NULL if there are too many nodes. */
struct node *nodes_look_up(struct nodes *nodes, struct node *parent, const char *name,
                           const struct stat *status);
void nodes_forget(struct nodes *nodes, struct node *node, uint64_t count);
void nodes_note_removal(struct nodes *nodes, struct node *parent, const char *name);
void nodes_note_rename(struct nodes *nodes, struct node *parent, const char *name, struct node *new_parent,
                       const char *new_name);
/* Whether the node is open on the file with this status. */
bool node_holds(const struct node *node, const struct stat *status);
void nodes_free(struct nodes *nodes);
