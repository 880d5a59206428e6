/* The policy's `sandbox`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_sandbox; /* struct sandbox_settings */
extern const struct shape sandbox_shape;
