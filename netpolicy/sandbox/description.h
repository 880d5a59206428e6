/* What a program needs to know of a running sandbox, for `start --json` and for each visitor. */
#pragma once

#include "netpolicy/sandbox/launcher_state.h"

/* One JSON object, in the launch's arena. */
const char *description_make(const struct launcher *launcher);
