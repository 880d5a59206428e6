#include "proxy/common/event/acceptor.h"

#include "base/error.h"
#include "proxy/common/event/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 16,
    PAUSE_MS = 100,
};

struct acceptor {
    int socket;
    struct event *readable;
    struct event *pause;
    bool is_failing;
    void (*handler)(void *owner, int accepted);
    void *owner;
};

static void on_pause_over(evutil_socket_t unused, short what, void *context) {
    event_add(((struct acceptor *)context)->readable, NULL);
}

/* When descriptors have run out, the socket stays readable, so the loop would spin without a pause. */
static void pause_accepting(struct acceptor *acceptor) {
    if (!acceptor->is_failing)
        log_line("cannot accept connections for now: %m");
    acceptor->is_failing = true;
    event_del(acceptor->readable);
    event_add_after(acceptor->pause, PAUSE_MS);
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    struct acceptor *acceptor = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int accepted = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (accepted >= 0) {
            acceptor->handler(acceptor->owner, accepted);
            continue;
        }
        if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
            acceptor->is_failing = false;
        else
            pause_accepting(acceptor);
        return;
    }
}

struct acceptor *acceptor_new(struct event_base *base, int socket, void (*handler)(void *owner, int accepted),
                              void *owner) {
    struct acceptor *acceptor = memory_new(sizeof *acceptor);
    *acceptor = (struct acceptor){.socket = socket, .handler = handler, .owner = owner};
    evutil_make_socket_nonblocking(socket);
    acceptor->readable = event_watch(base, socket, EV_READ, on_readable, acceptor);
    acceptor->pause = memory_require(evtimer_new(base, on_pause_over, acceptor));
    return acceptor;
}

void acceptor_free(struct acceptor *acceptor) {
    if (!acceptor)
        return;
    event_free(acceptor->readable);
    event_free(acceptor->pause);
    close(acceptor->socket);
    free(acceptor);
}
