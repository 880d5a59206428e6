/* Works out from a request and its way in who sends it, and to which URL. */
#pragma once

#include "proxy/worker/exchange/exchange.h"
#include "proxy/worker/ingress/ingress.h"

/* The URL points into the request. A field that holds one of our tokens is marked, so as not to be sent on.
 */
struct target target_find(const struct ingress *ingress, struct message *request, struct url *url);
