/* What the worker gives up before it reads a byte of traffic. */
#pragma once

#include "base/error.h"

/* The process drops every privilege, and can be neither traced nor dumped. */
bool confinement_drop_privilege(struct error *error);

/* After this, the thread and those that it starts can run no program, send no signal, write no file, and read
 * only the system's roots. */
bool confinement_enter(struct error *error);
