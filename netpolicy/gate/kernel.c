#include "netpolicy/gate/kernel.h"

#include <errno.h>

#define STABLE_SECONDS 3600.0 /* how long the kernel may keep a name that always means the same file */

struct kernel kernel;

struct node *kernel_node(fuse_ino_t number) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives back what it was given */
    return number == FUSE_ROOT_ID ? &kernel.nodes.root : (struct node *)number;
}

struct handle *kernel_handle(const struct fuse_file_info *info) {
    return (struct handle *)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

int kernel_find_place(fuse_ino_t node, const char *name, struct gate_place *place) {
    return nodes_find_place(&kernel.nodes, kernel_node(node), name, place);
}

struct stat kernel_shown_status(struct stat status) {
    status.st_uid = status.st_gid = kernel.nodes.gate->inside_id;
    return status;
}

int kernel_make_entry(fuse_ino_t parent, const struct gate_place *place, const char *name,
                      const struct stat *status, struct fuse_entry_param *entry) {
    struct node *node = nodes_look_up(&kernel.nodes, kernel_node(parent), name, status);
    bool is_stable =
        S_ISDIR(status->st_mode) ? place->is_stable || !place->below[0] : place->role == ROLE_OBJECT;
    *entry = (struct fuse_entry_param){.ino = (fuse_ino_t)node,
                                       .attr = kernel_shown_status(*status),
                                       .attr_timeout = STATUS_SECONDS,
                                       .entry_timeout = is_stable ? STABLE_SECONDS : 0};
    return node ? 0 : ENFILE;
}
