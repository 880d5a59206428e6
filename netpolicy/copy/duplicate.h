/* Copies the files that a new manifest lists, with their modes and times, and completes their entries. */
#pragma once

#include "netpolicy/copy/copy.h"

/* It also saves each file's base, which is its content at the start, if the file could later be merged. */
bool duplicate_files(struct copy *copy, struct error *error);
/* Makes a file with this content in place of a hidden one. */
bool duplicate_stand_in(struct copy *copy, struct tree_node *node, struct slice content, struct error *error);
/* Sets the folders' times and modes. This comes last, since writing in a folder changes its time, and its
 * mode may forbid writing. */
bool duplicate_finish_folders(struct copy *copy, struct error *error);
/* Call this after the source could not be opened. If errno says that it is gone or closed to its owner, the
 * node is marked as left out and the result is true. */
bool duplicate_leave_out(struct tree_node *node);
