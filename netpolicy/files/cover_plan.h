/* The survey's last step: makes one consistent set of each mount's covers, and tells the guards and the user.
 */
#pragma once

#include "netpolicy/files/findings.h"

bool cover_plan_settle(const struct findings *findings, struct error *error);
