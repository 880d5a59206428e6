/* The policy's `tests`, which `credproxy check` runs. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_tests; /* no slot */
extern const struct shape tests_shape;
