/* Finds the files that the host's tools run without asking. `accept` brings these only if the user confirms
 * or names them. */
#pragma once

#include "netpolicy/copy/review.h"

void guarded_find_obeyed(struct review *review);
/* For such a file, the length of the path up to the end of the name that makes it guarded. For any other
 * file, 0. */
size_t guarded_length(const struct review *review, const char *path, bool is_folder);
