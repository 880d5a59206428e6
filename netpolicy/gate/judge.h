/* Decides what of a draft reaches the host, and puts that in place. */
#pragma once

#include "netpolicy/gate/drafts.h"

/* `lock` is the sandbox's own lock on the file, which this uses up unless it fails; or NULL. Afterwards the
 * draft `differs` if the sandbox is to go on seeing it. */
int judge_draft(const struct gate_place *place, struct draft *draft, const struct gate_place *lock);
