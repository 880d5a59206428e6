#include "base/port_relay.h"

#include "base/address.h"
#include "base/buffer.h"
#include "base/system.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>

enum {
    PAIR_LIMIT = 400, /* within the usual limit on descriptors; more wait their turn */
    PIECE_SIZE = 128 * 1024,
    CONNECT_SECONDS = 2,
    DRAIN_MS = 1 * SECONDS,
};

struct side {
    int socket;
    struct buffer unsent; /* read from the other side, and not yet written to this one */
    bool has_ended;
};

struct pair {
    struct side sides[2]; /* the client's, then the server's */
};

static int connect_to(const struct address *address, uint16_t port) {
    union socket_address target;
    socklen_t length = endpoint_to_socket(&(struct endpoint){*address, port}, &target);
    AUTO_CLOSE int inside = socket(target.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(inside, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){CONNECT_SECONDS}, sizeof(struct timeval));
    return connect(inside, &target.any, length) == 0 ? descriptor_take(&inside) : -1;
}

static int open_server(const struct relayed_port *port) {
    if (port->open_server)
        return port->open_server(port->context);
    int server = connect_to(&port->target.address, port->target.port);
    return server < 0 && address_is_loopback(&port->target.address)
               ? connect_to(&loopback_v6, port->target.port)
               : server;
}

static void close_pair(struct pair *pair, bool is_cut) {
    for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
        socket_reset_on_close(side->socket, is_cut);
        descriptor_close(&side->socket);
        buffer_free(&side->unsent);
    }
}

static bool open_pair(struct pair *pair, const struct relayed_port *port) {
    int client = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return false;
    *pair = (struct pair){{{client}, {open_server(port)}}};
    for (size_t i = 0; i < 2; i++)
        socket_enable(pair->sides[i].socket, IPPROTO_TCP, TCP_NODELAY);
    if (pair->sides[1].socket < 0)
        close_pair(pair, true);
    return pair->sides[1].socket >= 0;
}

/* False after an error. */
static bool move(struct side *from, struct side *to) {
    if (!from->has_ended && !buffer_length(&to->unsent)) {
        ssize_t count = recv(from->socket, buffer_reserve(&to->unsent, PIECE_SIZE), PIECE_SIZE, MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN)
            return false;
        buffer_commit(&to->unsent, count > 0 ? (size_t)count : 0);
        if ((from->has_ended = count == 0))
            shutdown(to->socket, SHUT_WR);
    }
    struct slice bytes = buffer_slice(&to->unsent);
    ssize_t sent = bytes.length ? send(to->socket, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    bool is_sound = sent >= 0 || errno == EAGAIN;
    buffer_consume(&to->unsent, sent > 0 ? (size_t)sent : 0);
    buffer_free_if_empty(&to->unsent);
    return is_sound;
}

/* False once the pair is closed. */
static bool serve_pair(struct pair *pair) {
    struct side *sides = pair->sides;
    bool is_sound = move(&sides[1], &sides[0]) && move(&sides[0], &sides[1]);
    if (is_sound && !(sides[0].has_ended && sides[1].has_ended))
        return true;
    close_pair(pair, !is_sound);
    return false;
}

static struct pollfd watch_side(const struct side *side, const struct side *other) {
    int events = (buffer_length(&side->unsent) ? POLLOUT : 0) |
                 (side->has_ended || buffer_length(&other->unsent) ? 0 : POLLIN);
    return (struct pollfd){events ? side->socket : -1, (short)events};
}

struct relay {
    const struct relayed_port *ports;
    size_t port_count; /* 0 once no more connections are accepted */
    struct pair pairs[PAIR_LIMIT];
    size_t pair_count;
    struct pollfd watched[]; /* the lifeline, the listeners, then each side */
};

static void take_turn(struct relay *relay, int limit_ms) {
    struct pollfd *listeners = relay->watched + 1;
    struct pollfd *sides = listeners + relay->port_count;
    for (size_t i = 0; i < relay->port_count; i++)
        listeners[i] =
            (struct pollfd){relay->pair_count < PAIR_LIMIT ? relay->ports[i].listener : -1, POLLIN};
    for (size_t i = 0; i < 2 * relay->pair_count; i++)
        sides[i] = watch_side(&relay->pairs[i / 2].sides[i % 2], &relay->pairs[i / 2].sides[1 - i % 2]);
    if (poll(relay->watched, 1 + relay->port_count + 2 * relay->pair_count, limit_ms) <= 0)
        return;
    for (size_t i = relay->pair_count; i-- > 0;)
        if ((sides[2 * i].revents || sides[2 * i + 1].revents) && !serve_pair(&relay->pairs[i]))
            relay->pairs[i] = relay->pairs[--relay->pair_count];
    for (size_t i = 0; i < relay->port_count && relay->pair_count < PAIR_LIMIT; i++)
        if (listeners[i].revents && open_pair(&relay->pairs[relay->pair_count], &relay->ports[i]))
            relay->pair_count++;
}

static bool has_more_for_clients(const struct relay *relay) {
    for (size_t i = 0; i < relay->pair_count; i++)
        if (!relay->pairs[i].sides[1].has_ended)
            return true;
    return false;
}

void port_relay_run(const struct relayed_port *ports, size_t count, int lifeline) {
    AUTO_FREE struct relay *relay =
        memory_new(sizeof *relay + (1 + count + 2 * (size_t)PAIR_LIMIT) * sizeof(struct pollfd));
    relay->ports = ports;
    relay->port_count = count;
    relay->watched[0] = (struct pollfd){lifeline, POLLIN};
    while (!relay->watched[0].revents)
        take_turn(relay, -1);

    relay->watched[0].fd = -1;
    relay->port_count = 0;
    for (uint64_t now = clock_now(), end = now + DRAIN_MS; has_more_for_clients(relay) && now < end;
         now = clock_now())
        take_turn(relay, (int)(end - now));
    for (size_t i = 0; i < relay->pair_count; i++)
        close_pair(&relay->pairs[i], !relay->pairs[i].sides[1].has_ended);
}
