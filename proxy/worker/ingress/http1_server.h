/* HTTP/1 towards a client: one exchange at a time, in the order of the requests. */
#pragma once

#include "proxy/worker/ingress/ingress.h"

/* Takes over the ingress's connection. */
void http1_server_start(struct ingress *ingress);
