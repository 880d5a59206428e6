/* Hooks, and editors' and agents' settings. What the sandbox does to them is held in its own view, except
 * that the settings may take content that the user already had, as they do when git switches branches. */
#pragma once

#include "netpolicy/gate/drafts.h"

int held_judge(const struct gate_place *place, struct draft *draft);
/* Both are for what the sandbox sees there. The second is for a folder that looks empty to it, and is not. */
int held_remove(const struct gate_place *place);
int held_hide(const struct gate_place *place);
bool held_may_link(const struct gate_place *place, const char *target);
void held_forget_all(struct gate *gate);
