/* SOCKS5 on the proxy's own port. What follows its CONNECT is treated as after HTTP's. */
#pragma once

#include "proxy/worker/ingress/ingress.h"
#include "proxy/worker/ingress/socks_message.h"

/* Takes over the connection. */
void socks_start(struct ingress *ingress);
