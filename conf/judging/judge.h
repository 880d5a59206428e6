/* The verdict on a request, with the method overrides that many frameworks obey. */
#pragma once

#include "conf/judging/matcher.h"

/* `overrides` are the values of method-override headers; `_method` in the query is found here.
 * An override must be allowed too, and with the same credential. */
struct verdict judge_request(const struct matcher *matcher, struct slice method, const struct url *url,
                             const struct slice *overrides, size_t override_count);

/* What can be said of a request or a tunnel with nothing sent and no name resolved. */
struct verdict judge_on_paper(const struct matcher *matcher, struct slice method, const struct url *url);
