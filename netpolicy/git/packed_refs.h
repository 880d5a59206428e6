/* Git's packed-refs file. */
#pragma once

#include "base/buffer.h"

/* `outside`, with the changes that made `inside` from `base`. A ref that one side deleted and the other
 * changed is kept. */
void packed_refs_merge(struct slice base, struct slice inside, struct slice outside, struct buffer *merged);
