/* The folders that move from a shadow to the real git folder once the sandbox has ended. */
#pragma once

#include "netpolicy/git/shadow.h"

/* At the start, once the part's folders `real` and `copy` are alike. */
void handover_note_states(struct shadow_part *part, int real, int copy);
/* New folders of data, which the sweep then checks in their real place. */
void handover_before_sweep(struct shadow *shadow);
/* Settings, a rebase or the like that is under way, and new submodules and worktrees. */
void handover_after_sweep(struct shadow *shadow);
