/* A repository's settings. The sandbox sees them without credentials. Its changes that can do no harm go to
 * the real file at once, and the others stay in its own view. */
#pragma once

#include "netpolicy/gate/place.h"

int settings_show(const struct gate_place *place, struct buffer *shown);
/* What the real file becomes when the sandbox writes `written`. The caller holds the lock. */
int settings_merge(const struct gate_place *place, struct slice written, struct buffer *merged);
/* Adds a notice that names the changes that stayed in the sandbox's view. */
void settings_finish(struct gate *gate);
