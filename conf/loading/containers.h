/* The keys of a profile that only containers and pods use. */
#pragma once

#include "conf/loading/loader.h"

extern const struct shape inbound_shape;

value_reader read_inbound;    /* inbound_vector */
value_reader read_namespaces; /* struct profile */
