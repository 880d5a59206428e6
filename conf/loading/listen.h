/* The policy's `listen` and `networks`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_listen;   /* no slot */
value_reader read_networks; /* network_vector */
extern const struct shape listen_shape;
extern const struct shape networks_shape;
