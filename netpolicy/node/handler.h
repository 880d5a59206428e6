/* Our runtime handler in containerd's configuration. It is a marked block of text, so that taking it out
 * leaves the file as it was. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "netpolicy/node/node.h"

/* A text whose `data` is NULL stands for no file. */
struct handler_edit {
    const char *path;
    struct slice before;
    struct slice after;
    const char *real_runtime; /* the program of the node's own handler, if it names one */
};

bool handler_plan(struct arena *arena, const struct node_paths *node, bool is_wanted,
                  struct handler_edit *edit, struct error *error);
bool handler_write(const char *path, struct slice text, struct error *error);
