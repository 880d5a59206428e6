/* The survey's last step: makes one consistent set of each mount's covers, and tells the guards and the user.
 */
#pragma once

#include "netpolicy/survey/findings.h"

bool cover_plan_settle(const struct findings *findings, struct error *error);
