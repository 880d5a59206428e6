/* Copies the files that a new manifest lists, with their modes and times, and completes their entries. */
#pragma once

#include "netpolicy/copy/copy.h"

/* Also keeps the first content of each file that could be merged. */
bool duplicate_files(struct copy *copy, struct error *error);
/* A file with this content, in place of a hidden one. */
bool duplicate_stand_in(struct copy *copy, struct tree_node *node, struct slice content, struct error *error);
/* Last, since writing in a folder changes its time, and its mode may forbid that. */
bool duplicate_finish_folders(struct copy *copy, struct error *error);
/* After a failure to open the source. If that is gone or closed to its owner, notes so and returns true. */
bool duplicate_leave_out(struct tree_node *node);
