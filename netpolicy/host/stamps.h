/* A stamp tells later whether a file is the same one, and unchanged. Stamps are only compared for equality,
 * so it does not matter how the clock is set. */
#pragma once

#include "base/memory.h"

enum stamp_depth {
    STAMP_IDENTITY,
    STAMP_WRITTEN, /* also the size and the modification time, which a program can set back */
    STAMP_CHANGED, /* also the status change time, which no program can set back */
};

/* A link is not followed, and the name "" means `folder` itself. It returns "" if there is no such file. */
const char *stamp_take(struct arena *arena, int folder, const char *name, enum stamp_depth depth);
