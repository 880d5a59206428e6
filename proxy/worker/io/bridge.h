/* TLS inside TLS: a second connection whose bytes are the plain bytes of the first. */
#pragma once

#include "proxy/worker/io/connection.h"

/* Takes `outer`, which closes after the result does. NULL, with errno set and nothing taken, on error. */
struct connection *bridge_new(struct connection *outer, void (*on_ready)(void *owner), void *owner);
void bridges_free_all(void);
