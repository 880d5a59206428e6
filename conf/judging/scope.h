/* What an answer covers under --ask, beyond the one request. A scope is the text "METHOD URL" for one method
 * and one path, or "ANY ORIGIN". It applies only where no rule matches, so it can outrank none. */
#pragma once

#include "base/url.h"

#define SCOPE_ANY_METHOD "ANY"

/* False for a host that the address guard would refuse without a look-up, or that only a sandbox knows. */
bool scope_may_be_asked(const struct origin *origin);

void scope_append_origin(const struct url *url, struct buffer *out);
void scope_append_request(struct slice method, const struct url *url, struct buffer *out);
