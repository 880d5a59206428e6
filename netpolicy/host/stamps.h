/* Telling later whether a file is the same one, and unchanged. Stamps are only compared for equality, so it
 * does not matter how the clock is set. */
#pragma once

#include "base/memory.h"

enum stamp_depth {
    STAMP_IDENTITY,
    STAMP_WRITTEN, /* and its size and time of writing, which a program can set back */
    STAMP_CHANGED, /* and its time of change, which none can */
};

/* Of the name itself, even if it is a link; "" means `folder`. Returns "" if it is not there. */
const char *stamp_take(struct arena *arena, int folder, const char *name, enum stamp_depth depth);
