/* Variables that the caller asks for, and the checks that keep a secret's value out of them and of a command.
 */
#pragma once

#include "netpolicy/sandbox/spec.h"

struct slice variable_name(const char *assignment);
const char **variables_find(const string_vector *assignments, struct slice name); /* or NULL */
/* NAME=VALUE from our own environment, or NULL. */
const char *variable_from_caller(struct arena *arena, const char *name);

/* Turns the NAME[=VALUE] of --env into an assignment, which stays NULL if there is nothing to set. */
bool variables_resolve(struct arena *arena, const struct sandbox_spec *spec, const char *requested,
                       const char **assignment, struct error *error);
bool variables_check_assignment(const struct sandbox_spec *spec, const char *assignment, struct error *error);
bool variables_check_command(const struct sandbox_spec *spec, const char *const *command,
                             struct error *error);
