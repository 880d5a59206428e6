/* The policy as a sandbox that is started here would have it, for `check` and `explain`. */
#pragma once

#include "base/command.h"
#include "conf/model/source.h"

#define NO_PROJECT_HELP                                                                                 \
    "      --no-project     leave out the .netpolicy.yaml of the working directory, as a shared proxy " \
    "does\n"

/* Says on standard error what became of a project's policy. */
bool source_read_with_project(struct invocation *invocation, bool skips_project, struct policy_source *source,
                              struct error *error);
