/* A review as git would show it. The text is not yet safe for a terminal. */
#pragma once

#include "netpolicy/copy/review.h"

bool patch_append_commits(const struct review *review, bool is_stat, struct buffer *out, struct error *error);
/* From the files as they were copied to the files as they are, committed or not. Ignored ones are left out.
 */
bool patch_append_files(const struct review *review, bool is_stat, struct buffer *out, struct error *error);
