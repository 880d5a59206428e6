/* A rule's `accounts` and `buckets`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_accounts; /* string_vector */
value_reader read_buckets;  /* string_vector */

/* Equal limits give the same object. */
const struct aws_limits *aws_limits_intern(struct loader *loader, const struct aws_limits *limits);
