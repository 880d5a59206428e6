/* The verdict on a request, with the method overrides that many frameworks obey. */
#pragma once

#include "conf/judging/matcher.h"

/* `overrides` are the values of method-override headers; `_method` in the query is found here.
 * An override must be allowed too, and with the same credential. */
struct verdict judge_request(const struct matcher *matcher, struct slice method, const struct url *url,
                             const struct slice *overrides, size_t override_count);

/* Judges a request or a tunnel as far as that is possible without resolving a name or sending anything. */
struct verdict judge_offline(const struct matcher *matcher, struct slice method, const struct url *url);
