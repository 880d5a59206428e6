/* Our runtime handler in containerd's configuration. It is a marked block of text, so that taking it out
 * leaves the file as it was. */
#pragma once

#include "netpolicy/engines/file_change.h"
#include "netpolicy/node/node.h"

/* `real_runtime` becomes the program of the node's own handler, or NULL if that names none. */
bool handler_plan_adding(struct arena *arena, const struct node_paths *node, struct file_change *change,
                         const char **real_runtime, struct error *error);
bool handler_plan_removal(struct arena *arena, const struct node_paths *node, struct file_change *change,
                          struct error *error);
