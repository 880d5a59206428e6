/* The settings in an npmrc file. */
#pragma once

#include "base/slice.h"

/* Takes the next setting off the text. The value comes without quotes or comment. */
bool npmrc_next(struct slice *text, struct slice *key, struct slice *value);
/* The last value of this key; empty if there is none. */
struct slice npmrc_get(struct slice text, struct slice key);
