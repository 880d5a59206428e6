/* The files of a rebase, `am` or cherry-pick that is under way, which `--continue` obeys. */
#pragma once

#include "base/slice.h"

/* Whether this line of a todo list runs no command. */
bool git_step_runs_nothing(struct slice line);
/* Whether the file with this name could make git run a program, or write outside the checkout. */
bool git_state_file_matters(const char *name);
bool git_state_file_is_plain(const char *name, struct slice content);
bool git_state_file_has_steps(const char *name);
