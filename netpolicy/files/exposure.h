/* Whether a mount would put one of the proxy's files within the sandbox's reach.
 *
 * Such a launch is refused, not patched up: a cover over a file or folder is lost as soon as someone on
 * the host replaces what it covers, which is just how editors save and how secrets rotate. */
#pragma once

#include "netpolicy/sandbox/plan.h"

bool exposure_check(const struct plan *plan, const struct sandbox_spec *spec, struct error *error);
/* For a path that a new policy names while the sandbox runs. */
bool exposure_check_path(const struct plan *plan, const struct guarded_path *guarded, struct error *error);
