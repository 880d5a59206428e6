/* Python's virtual environments, and what `pip install --user` installs. */
#pragma once

#include "netpolicy/tools/toolbox.h"

/* Mounts the interpreter that a link or a #! line leads to, if it is a Python. A checkout may have chosen it,
 * so the packages that the user installed in it stay hidden. */
bool python_add_bare(struct toolbox *box, const struct trace *interpreter);
/* The same for the Python of a virtual environment, if the folder is one. */
void python_add_base(struct toolbox *box, const char *environment);
/* People export a project's keys from `activate` or virtualenvwrapper's hooks. This hides such a script. */
void python_hide_own_activation(struct toolbox *box, const char *environment);
/* Whether an installer wrote this script for a package's entry point, so that it has nothing of the user's.
 */
bool python_is_entry_point(const char *script);
/* Mounts the user's packages beside a folder of entry points, and lets the sandbox's Python find them. */
void python_add_user_packages(struct toolbox *box, const char *folder);
