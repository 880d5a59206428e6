/* From a policy's text to a `struct policy`. */
#pragma once

#include "conf/model/policy.h"

/* NULL on error. `error` is then the first problem in the file. */
struct policy *policy_load(const struct policy_source *source, struct error *error);
/* Like policy_load(), but lists every problem. Their texts live in the arena. */
struct policy *policy_load_with_problems(const struct policy_source *source, struct arena *arena,
                                         string_vector *problems);
void policy_add_default_paths(struct policy *policy);
/* Reads and loads the file that -c names, or the default one, and adds the default paths. */
struct policy *policy_open(const char *path, bool is_required, struct error *error);
void policy_free(struct policy *policy);
void policy_cleanup(struct policy **policy);
#define AUTO_POLICY __attribute__((cleanup(policy_cleanup)))
