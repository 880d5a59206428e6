/* Changes a call's body so that it keeps within what was reserved, and so that its reply has a count. */
#pragma once

#include "proxy/worker/meter/request.h"

/* `cap` is the keeper's, or 0 to keep the request's own. False if nothing needs to change; `out` is then
 * empty. */
bool call_rewrite(const struct call_request *request, const struct model_endpoint *endpoint, uint64_t cap,
                  struct slice body, struct buffer *out);

/* Whether the rewrite makes the reply have an event that the client did not ask for. */
bool call_rewrite_adds_usage(const struct call_request *request);
