/* The wrapper on a node. It comes with its own loader and libraries, so it needs none of the node's;
 * scripts/make-image prepares those. */
#pragma once

#include "base/error.h"
#include "netpolicy/node/node.h"

/* `source` is that folder of the image. Each file is replaced whole, since pods keep starting and ending. */
bool programs_install(struct arena *arena, int source, const struct node_paths *node,
                      const char *real_runtime, struct error *error);
/* containerd cannot stop a pod without the wrapper. So while guarded pods run, it stays, and then removes
 * itself with the last of them. */
bool programs_remove(struct arena *arena, const struct node_paths *node, struct error *error);
