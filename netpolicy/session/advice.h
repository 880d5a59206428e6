/* Refusals in words for a model, which cannot change the policy but can ask its user to. */
#pragma once

#include "netpolicy/client/execution.h"

/* Appends whole lines, or nothing if the command was refused nothing. */
void advice_append(const struct execution *execution, struct buffer *out);
