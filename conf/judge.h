/* The verdict on a request, with the method overrides that many frameworks obey. */
#pragma once

#include "conf/matcher.h"

/* `overrides` are the values of method-override headers; `_method` in the query is found here.
 * An override must be allowed too, and with the same credential. */
struct verdict judge_request(const struct policy *policy, struct slice method, const struct url *url,
                             const struct slice *overrides, size_t override_count);
