/* Resolves a path as the kernel would, and notes all that the result depends on. */
#pragma once

#include "base/memory.h"

/* Each path is canonical. Names that do not exist yet count, since they may later. */
struct trace {
    string_vector searched; /* the folders in which a name is looked up */
    string_vector left;     /* those that ".." leaves */
    string_vector links;
    const char *end;
};

struct trace trace_path(struct arena *arena, const char *absolute);
