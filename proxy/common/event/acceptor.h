/* Accepts connections on a listening socket. */
#pragma once

#include <event2/event.h>

/* Takes the listening socket. The handler takes each accepted socket, which is non-blocking. */
struct acceptor *acceptor_new(struct event_base *base, int socket, void (*handler)(void *owner, int accepted),
                              void *owner);
void acceptor_free(struct acceptor *acceptor);
