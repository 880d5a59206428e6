/* A branch may gain commits outside while the sandbox runs. So that they are named if the sandbox then drops
 * them, the gate notes each value of a branch that the sandbox replaces and did not write itself. */
#pragma once

#include "netpolicy/gate/place.h"

/* Both pass over any place but a branch. */
void tips_before_change(const struct gate_place *place);
void tips_after_change(const struct gate_place *place);
/* What the user fetches during the run counts as theirs, until the sandbox writes where those refs are kept.
 */
void tips_note_writing(const struct gate_place *place);
