/* The policy's `approvals`. */
#pragma once

#include "conf/loading/loader.h"

extern const struct shape approvals_shape;
value_reader read_approvals; /* struct approval_settings */
