/* The file that --learn writes. */
#pragma once

#include "netpolicy/commands/request.h"

/* Before the run: checks that nothing would be lost, and says that the sandbox is open. Returns the file's
 * folder, or -1. */
int learn_begin(const struct request *request, struct error *error);
bool learn_finish(const struct request *request, int folder, struct learned_rules *learned,
                  struct error *error);
