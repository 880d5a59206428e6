/* The kinds of installation that are known, and the parts of each that hold code and no settings. */
#pragma once

#include "netpolicy/tools/toolbox.h"

/* Mounts the installation that holds a program or a folder of programs. False if there is none. */
bool installation_add(struct toolbox *box, const char *path);
/* Mounts what a program needs that is by itself in no known installation: its libraries, or its package. */
void installation_add_around(struct toolbox *box, const char *program, bool is_compiled);
