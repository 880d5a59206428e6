/* Keeps the placeholders that the survey made while a sandbox runs, and removes them afterwards. */
#pragma once

#include "netpolicy/records/facts.h"

/* The content of a placeholder that is a file, in the format that its name calls for. */
struct slice placeholder_text(const char *name);

struct placeholder {
    const char *below;
    int held; /* keeps other sandboxes from removing it; -1 if it is gone */
    bool is_ours;
};
typedef VECTOR(struct placeholder) placeholder_vector;

/* `top` is the mount's folder. A placeholder is not removed if the user has put something in it meanwhile. */
placeholder_vector placeholders_hold(struct arena *arena, const fact_vector *facts, const struct fact *mount,
                                     int top);
void placeholders_remove(const placeholder_vector *placeholders, int top);
