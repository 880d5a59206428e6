/* Looks through the user's mounts for what must be hidden or kept from change, and plans their covers. */
#pragma once

#include "netpolicy/survey/findings.h"

bool survey_mounts(struct survey *survey, struct error *error);
