/* sandbox.ssh, and the tunnels that it and --ssh allow. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_ssh_targets; /* string_vector */
/* Takes out those whose tunnel could go round a rule of the user's, as a project's tcp:// rule would be. */
void drop_yielding_ssh_targets(struct loader *loader, const struct node *node, string_vector *targets);
/* Call it once the profile has its other rules, which decide where they have the same URL. */
bool read_ssh_rules(struct loader *loader, bool takes_flags);
