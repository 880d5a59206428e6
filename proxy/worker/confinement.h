/* What the worker gives up before it reads a byte of traffic. */
#pragma once

#include "base/error.h"

/* For the process: no privilege, no tracing and no core dump. */
bool confinement_drop_privilege(struct error *error);

/* For this thread and those that it starts: no program, no signal, no file but the system's roots, and none
 * for writing. */
bool confinement_enter(struct error *error);
