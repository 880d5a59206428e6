#include "proxy/worker/io/bridge.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/system.h"

enum {
    LINGER_MS = 10 * SECONDS
};

struct bridge {
    struct list link;
    struct connection *sides[2];
};

static _Thread_local struct list bridges;

static void bridge_free(struct bridge *bridge) {
    connection_close(bridge->sides[0], CLOSING_GRACEFULLY);
    connection_close(bridge->sides[1], CLOSING_GRACEFULLY);
    list_remove(&bridge->link);
    free(bridge);
}

/* False once there is nothing more to pass. The inner TLS shows whether that was a cut. */
static bool pass(struct connection *from, struct connection *to) {
    if (buffer_length(&from->input) && !connection_is_congested(to)) {
        buffer_append(connection_output(to), buffer_slice(&from->input));
        buffer_clear(&from->input);
        connection_wake(from);
    }
    if (to->is_write_failed || (!buffer_length(&from->input) && from->input_state != INPUT_OPEN)) {
        connection_end_output(to);
        return false;
    }
    return true;
}

static void on_either_ready(void *context) {
    struct bridge *bridge = context;
    bool flows_in = pass(bridge->sides[0], bridge->sides[1]);
    bool flows_out = pass(bridge->sides[1], bridge->sides[0]);
    if ((!flows_in && !flows_out) || bridge->sides[0]->is_timed_out)
        bridge_free(bridge);
    else if (!flows_out) /* the parent may ignore our close */
        connection_set_timeout(bridge->sides[0], LINGER_MS);
}

struct connection *bridge_new(struct connection *outer, void (*on_ready)(void *owner), void *owner) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        return NULL;
    struct bridge *bridge = memory_new(sizeof *bridge);
    *bridge = (struct bridge){.sides = {outer, connection_new(pair[0], on_either_ready, bridge)}};
    list_append(&bridges, &bridge->link);
    connection_set_timeout(outer, 0);
    connection_hand_over(outer, on_either_ready, bridge);
    struct connection *inner = connection_new(pair[1], on_ready, owner);
    connection_charge(bridge->sides[1], outer->share.budget);
    connection_charge(inner, outer->share.budget);
    return inner;
}

void bridges_free_all(void) {
    list_each (link, &bridges)
        bridge_free(CONTAINER_OF(link, struct bridge, link));
}
