/* Translates git's index as it passes the gate. Git in the sandbox must find its own user as the owner of the
 * files, or it would take each file for changed. It must also find the covered files marked skip-worktree, or
 * it would commit their covers. */
#pragma once

#include "netpolicy/gate/place.h"

bool index_needs_view(const struct gate_place *place);
void index_make_view(const struct gate_place *place, struct buffer *index);
/* Turns the sandbox's index into the host's. `*is_view` is set if index_make_view() would turn the result
 * back into what the sandbox wrote. */
int index_judge(const struct gate_place *place, struct buffer *index, bool *is_view);
