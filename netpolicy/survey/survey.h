/* Looks through the user's mounts for what must be hidden or kept from change, and plans their covers. */
#pragma once

#include "netpolicy/survey/findings.h"

bool survey_mounts(struct survey *survey, struct error *error);
/* Root does in a mount only what its owner may, as the sandbox will. A NULL mount makes it root again. */
void survey_act_as_owner(const struct survey *survey, const struct mount *mount);
