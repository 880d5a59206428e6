/* The files that the host's tools run by themselves, and that so need a yes of their own. */
#pragma once

#include "netpolicy/copy/review.h"

void guarded_find_obeyed(struct review *review);
/* The length of the path up to the part that makes it one; or 0. */
size_t guarded_length(const struct review *review, const char *path, bool is_folder);
