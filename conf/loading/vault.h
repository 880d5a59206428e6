/* The policy's `vault`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_vault; /* struct vault_settings */
extern const struct shape vault_shape;
