/* The file that --learn writes. */
#pragma once

#include "netpolicy/commands/request.h"

/* Call it before the run. It checks that writing the file would lose nothing, and warns that the sandbox can
 * reach every public host. Returns a descriptor of the file's folder, or -1. */
int learn_begin(const struct request *request, struct error *error);
bool learn_finish(const struct request *request, int folder, struct learned_rules *learned,
                  struct error *error);
