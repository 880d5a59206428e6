/* The sandbox's file system. Its first process calls these in this order, with the plan's trees open. */
#pragma once

#include "base/control.h"
#include "base/slice.h"
#include "netpolicy/images/image.h"
#include "netpolicy/rootfs/generated_files.h"
#include "netpolicy/rootfs/search_path.h"
#include "netpolicy/rootfs/shared_file.h"
#include "netpolicy/rootfs/socket_files.h"

struct root {
    struct arena *arena;
    const struct sandbox_settings *settings;
    const struct mounts *mounts;
    generated_file_vector files; /* with distinct paths */
    socket_file_vector sockets;
    int packaged; /* from packaged_add_mount() */
    struct search_path search_path;
    struct shared_file shared_bundle; /* used in place of a copy, if it holds the right bundle */
    struct shared_file shared_java_store;
    struct image *image; /* or NULL */
    int writable_layer;  /* of an image, once the root is finished; else -1. The launcher is sent it too. */
};

/* Leaves the host's files behind, and builds all but the trust files and the user's mounts. */
bool root_build(const struct root *root, struct error *error);
/* Adds the trust files and the user's mounts, and makes the root read-only unless it is an image's. `bundle`
 * has the system's roots, and `trust` is a CONTROL_TRUST. `workshop` is as covers_finish() leaves it. */
bool root_finish(struct root *root, struct buffer *bundle, const struct control_message *trust, int *workshop,
                 struct error *error);
