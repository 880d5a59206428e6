/* How a command from the policy is started. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Returns the words that run it with a PATH that leaves out the working directory, or NULL on error. Both
 * lists end with NULL. */
const char *const *command_line_prepare(struct arena *arena, const string_vector *command,
                                        struct error *error);
/* Runs a command that prints a secret, and appends its output. A `timeout_ms` of 0 means the default. */
bool command_line_run(const string_vector *command, const char *folder, uint64_t timeout_ms,
                      struct buffer *output, struct error *error);
