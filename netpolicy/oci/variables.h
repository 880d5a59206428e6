/* The environment of a container's processes. */
#pragma once

#include "netpolicy/sandbox/spec.h"
#include "netpolicy/values/value.h"

/* Returns the changes: NAME=VALUE sets a variable, and a bare NAME removes it. */
string_vector container_variables_plan(struct arena *arena, const struct sandbox_spec *spec);

/* Applying the same changes again changes nothing. */
void container_variables_apply(struct arena *arena, const string_vector *changes, struct value *process);

/* They are kept in the record, so that `exec` works while the proxy is away. */
bool container_variables_save(struct arena *arena, const char *record, const string_vector *changes,
                              struct error *error);
bool container_variables_load(struct arena *arena, const char *record, string_vector *changes,
                              struct error *error);
