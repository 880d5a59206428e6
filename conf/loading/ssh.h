/* sandbox.ssh, and the tunnels that it and --ssh allow. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_ssh_targets; /* string_vector */
/* Call it once the profile has its other rules, which decide where they have the same URL. */
bool read_ssh_rules(struct loader *loader, bool takes_flags);
