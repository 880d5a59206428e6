/* The capabilities that a guarded container's processes may have. */
#pragma once

#include "netpolicy/values/value.h"

/* Refuses a process that could change its network or leave its namespaces. NET_RAW, which engines give
 * unasked, is taken away, unless it is among `asked`: then it is refused too. */
bool capabilities_restrict(struct arena *arena, struct value *process, const string_vector *asked,
                           struct error *error);
