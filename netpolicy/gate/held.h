/* Changes to hooks, and to the settings of editors and agents, are held in the sandbox's own view and do not
 * reach the host. The exception is settings with content that the user already had, which git writes when it
 * switches branches. */
#pragma once

#include "netpolicy/gate/drafts.h"

int held_judge(const struct gate_place *place, struct draft *draft);
/* The first removes a file from the sandbox's view, and from the host too if a commit of the user's has it.
 * The second only hides it, as for a folder that looks empty to the sandbox but is not empty on the host. */
int held_remove(const struct gate_place *place);
int held_hide(const struct gate_place *place);
bool held_may_link(const struct gate_place *place, const char *target);
void held_forget_all(struct gate *gate);
