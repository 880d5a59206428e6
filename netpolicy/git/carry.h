/* What passes between a repository's real git folder and its shadow. */
#pragma once

#include "netpolicy/git/shadow.h"

/* These two return false with errno set. */
bool carry_file(int from, int to, const char *name);
/* Each file that has changed on either side. An index with a new submodule waits for the last time, since the
 * host's git would run there before the sweep has been. */
bool carry_data_files(struct shadow *shadow, bool is_last);
/* After the sandbox has ended and its shadow has been swept: new folders, and which branch tracks which. */
void carry_the_rest(struct shadow *shadow);
