/* The folder that an agent works on. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* The top of the checkout around the working directory, or else that directory. It is NULL, with an error,
 * where that would be the home folder or one above it. */
const char *project_find(struct arena *arena, struct error *error);
