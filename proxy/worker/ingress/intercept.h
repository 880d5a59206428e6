/* TLS towards a client, in the name of the host that it asks for, if a rule allows that host. */
#pragma once

#include "proxy/worker/ingress/ingress.h"

/* Takes over the connection, and hands it to a codec after the handshake. */
void intercept_start(struct ingress *ingress);
void intercept_free(void);
