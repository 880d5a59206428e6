/* The settings of a shadow: what goes in at the start, and the few that come out at the end. */
#pragma once

#include "netpolicy/git/shadow.h"

/* `real` and `copy` are the part's folders. False with errno set. */
bool settings_copy_in(struct arena *arena, struct shadow_part *part, int real, int copy);
/* Which branch tracks which, and whether the checkout is sparse. Says which others are lost. */
void settings_bring_out(const struct shadow *shadow, const struct shadow_part *part, int real, int copy);
