/* The paths that decide what the policy's commands run. A sandbox that could change one could run its own
 * code on the host. */
#pragma once

#include "conf/model/policy.h"

/* A path need not exist. `what` describes it to the user. */
typedef void command_file_visitor(void *context, const char *path, const char *what);
void command_files_visit(const struct policy *policy, command_file_visitor *visit, void *context);
