/* Secret text that was read while a preset looked for its key, or before a launch, kept by name for this
 * process's later use. It is no part of a policy, whose source goes to other processes. Any thread may call
 * these. */
#pragma once

#include "base/buffer.h"

void held_keep(const char *name, struct slice text);
/* These append the text, and return false if there is none. */
bool held_copy(const char *name, struct buffer *text);
bool held_take(const char *name, struct buffer *text); /* and forgets it */
