/* The policy's `sandbox`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_sandbox; /* struct sandbox_settings */
extern const struct shape sandbox_shape;
/* Whether a policy, a profile or a layer has `sandbox.image`. */
bool sandbox_names_image(const struct node *node);
