/* Tools that do the same job whoever built them. conda, Homebrew and Nix put their own ahead on the PATH
 * unasked, so the system's may stand in for one that is not mounted. */
#pragma once

#include <stdbool.h>

bool everyday_has(const char *name);
