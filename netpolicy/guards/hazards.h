/* A hazard is anything in a repository with no gate that could make git on the host run a program or follow a
 * link. */
#pragma once

#include "base/memory.h"

/* Returns a stamp for each hazard in the git folder, which is at `path` in the mount at `top`. The sweep sets
 * a repository aside if it has a hazard that it did not have at launch. */
string_vector hazards_find(struct arena *arena, int git_folder, const char *path, const char *top);

/* The stamps by which the sweep knows a git folder that was behind the gate, and a checkout's .git file or
 * link. */
const char *hazards_excuse_gated(struct arena *arena, int git_folder);
const char *hazards_excuse_pointer(struct arena *arena, int checkout, const char *path);
