/* Tells a visitor which of the host's paths this sandbox must not read or change. */
#pragma once

#include "netpolicy/sandbox/plan.h"
#include "netpolicy/sandbox/spec.h"

/* The launcher's answer to CONTROL_TAKE_GUARDED. */
bool guarded_paths_tell(int visitor, const struct plan *plan, const struct sandbox_spec *spec,
                        struct error *error);
bool guarded_paths_ask(struct arena *arena, int door, guarded_path_vector *paths, struct error *error);
/* For a path that a new policy names. */
void guarded_paths_add(struct arena *arena, guarded_path_vector *paths, const struct guarded_path *added);
