/* Finding programs, and what they need in order to start. Functions that return text may return NULL. */
#pragma once

#include "netpolicy/sandbox/plan.h"

const char *program_loader(struct arena *arena, const char *path); /* of a dynamically linked one */

/* The sandbox's PATH: the caller's folders that are mounted, then the system's. */
const char *programs_search_path(const struct plan *plan);
/* After the command was not found: the flags that would bring it in. */
const char *programs_advise(const struct plan *plan);
