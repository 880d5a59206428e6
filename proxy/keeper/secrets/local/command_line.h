/* How a command from the policy is started. */
#pragma once

#include "base/error.h"

/* Returns the words that run it with a PATH that leaves out the working directory, or NULL on error. Both
 * lists end with NULL. */
const char *const *command_line_prepare(struct arena *arena, const string_vector *command,
                                        struct error *error);
