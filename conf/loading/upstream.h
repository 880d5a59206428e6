/* The policy's `upstream`: extra CA certificates, and a parent proxy. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_upstream; /* struct upstream_settings */
extern const struct shape upstream_shape;
