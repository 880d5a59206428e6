/* What a policy allows under the `aws` preset, beyond that preset's defaults. The worker's aws_*.c enforce
 * it. */
#pragma once

#include "base/memory.h"

#define AWS_OWN_ACCOUNT "own"

enum {
    AWS_ACCOUNT_LENGTH = 12
};

struct aws_limits {
    string_vector accounts;   /* that may be written to; none means the key's own */
    string_vector buckets;    /* that may be written to, whoever owns them */
    string_vector operations; /* that pass although the preset withholds them */
};
