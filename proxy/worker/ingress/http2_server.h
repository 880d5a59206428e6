/* HTTP/2 towards a client: an exchange for each stream. */
#pragma once

#include "proxy/worker/ingress/ingress.h"

/* Takes over the ingress's connection. */
void http2_server_start(struct ingress *ingress);
