/* A profile's rules in a few words, for `netpolicy agent` to show. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

/* Appends lines that each start with an `enum reach_kind`. */
void reach_describe(const struct profile *profile, struct buffer *out);
