/* Decides what of a draft reaches the host, and puts that in place. */
#pragma once

#include "netpolicy/gate/drafts.h"

/* `lock` is the sandbox's own lock on the file, or NULL. On success the lock file has been renamed to the
 * file. Afterwards the draft `differs` if the sandbox is to go on seeing it in place of the real file. */
int judge_draft(const struct gate_place *place, struct draft *draft, const struct gate_place *lock);
