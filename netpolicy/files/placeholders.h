/* Only what exists can be covered. So where git would obey a file or folder that is missing, an empty one
 * keeps its place while sandboxes run. */
#pragma once

#include "netpolicy/files/findings.h"

/* May change the cover to one of what stands in the way, or take its path if it is not needed. */
bool placeholder_make(const struct findings *findings, struct cover *cover, struct error *error);

struct placeholder {
    const char *below;
    int held; /* keeps other sandboxes from removing it; -1 if it is gone */
    bool is_ours;
};
typedef VECTOR(struct placeholder) placeholder_vector;

/* `top` is the mount's folder. Whatever the user has put in one meanwhile stays. */
placeholder_vector placeholders_hold(struct arena *arena, const fact_vector *facts, const struct fact *mount,
                                     int top);
void placeholders_remove(const placeholder_vector *placeholders, int top);
