/* What the kernel holds of the gate through FUSE: its nodes and its open handles. A process serves one gate.
 */
#pragma once

#include "netpolicy/gate/nodes.h"
#include "netpolicy/gate/range_locks.h"

/* How long the kernel may keep a file's status. It asks again for each name that the host may have given to
 * another file, and gets the status with the answer. So the status of a path is never older than the system
 * call that uses it. */
#define STATUS_SECONDS 1.0

/* What the kernel has open. */
struct handle {
    struct list link;
    struct open_file file;
    int locked; /* the real file, once it is locked; else -1 */
    struct arena arena;
    entry_vector entries; /* of a folder */
};

extern struct kernel {
    struct nodes nodes;
    struct list handles;
    struct fuse_session *session;
} kernel;

struct node *kernel_node(fuse_ino_t number);
struct handle *kernel_handle(const struct fuse_file_info *info);
/* `name` is that of a child of the node, or NULL for the node itself. */
int kernel_find_place(fuse_ino_t node, const char *name, struct gate_place *place);
/* The same status with the sandbox's user as the owner. */
struct stat kernel_shown_status(struct stat status);
/* Fills in the answer to a look-up, which gives the kernel one more reference to the node. */
int kernel_make_entry(fuse_ino_t parent, const struct gate_place *place, const char *name,
                      const struct stat *status, struct fuse_entry_param *entry);
