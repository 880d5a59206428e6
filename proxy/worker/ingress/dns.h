/* A sandbox's resolver. It answers from the policy alone, so no query, and nothing in one, leaves the host.
 */
#pragma once

#include "proxy/worker/ingress/ingress.h"

void dns_serve_datagrams(int socket, struct tenant *tenant);
/* Takes over a TCP connection. */
void dns_serve_stream(struct ingress *ingress);
