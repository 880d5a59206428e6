/* A branch may gain commits outside while the sandbox runs. So that they are named if the sandbox then drops
 * them, the gate notes each value of a branch that the sandbox replaces and did not write itself. */
#pragma once

#include "netpolicy/gate/place.h"

/* These two do nothing unless the place is a local ref. */
void tips_before_change(const struct gate_place *place);
void tips_after_change(const struct gate_place *place);
/* Commits that the user fetches during the run count as the user's, until the sandbox writes to where
 * remote-tracking branches are kept. This records that it has. */
void tips_note_writing(const struct gate_place *place);
