#include "proxy/ways/ingress.h"

#include "base/sandbox_network.h"
#include "conf/matcher.h"
#include "proxy/exchange/refusal.h"
#include "proxy/http/http1_server.h"
#include "proxy/ways/dns.h"
#include "proxy/ways/intercept.h"
#include "proxy/worker/worker.h"

enum {
    FIRST_BYTE_TIMEOUT_MS = 5 * MINUTES, /* pools connect ahead of need */
    /* On a port that no rule has, wait just long enough to give an HTTP client its JSON refusal. A client
     * that waits for the server to speak is then reset. */
    STRAY_PORT_TIMEOUT_MS = 250,
    TLS_HANDSHAKE_RECORD = 22,
};

const char *ingress_via(const struct ingress *ingress) {
    static const char *const names[] = {
        [WAY_PROXY] = "proxy", [WAY_TRANSPARENT] = "transparent", [WAY_TUNNEL] = "connect"};
    return names[ingress->way];
}

void ingress_record_refusal(const struct ingress *ingress, enum reason reason, const char *detail, char *id) {
    AUTO_BUFFER struct buffer subject = {0};
    const struct origin *origin = &ingress->origin;
    if (ingress->way != WAY_PROXY)
        buffer_append_format(&subject, strchr(origin->host.name, ':') ? "tcp://[%s]:%u" : "tcp://%s:%u",
                             origin->host.name, origin->port);
    struct attempt attempt = {.via = ingress_via(ingress), .subject = buffer_slice(&subject)};
    refusal_record(ingress->tenant, &attempt, reason, detail);
    if (id)
        memcpy(id, attempt.id, sizeof attempt.id);
}

void ingress_close(struct ingress *ingress, enum closing how) {
    connection_close(ingress->connection, how);
    task_cancel(&ingress->leaf_arrived);
    list_remove(&ingress->link);
    tenant_release(ingress->tenant);
    free(ingress);
}

void ingress_abort_handler(void *ingress) {
    ingress_close(ingress, CLOSING_NOW);
}

void ingresses_abort(struct list *siblings) {
    list_each (link, siblings) {
        struct ingress *ingress = CONTAINER_OF(link, struct ingress, link);
        ingress->abort_handler(ingress->handler);
    }
}

void ingress_hand_over(struct ingress *ingress, void (*on_ready)(void *handler),
                       void (*abort_handler)(void *handler), void *handler) {
    ingress->abort_handler = abort_handler;
    ingress->handler = handler;
    connection_hand_over(ingress->connection, on_ready, handler);
}

static bool is_stray_port(uint16_t port) {
    return port != 80 && port != 443 && !matcher_uses_port(worker_policy()->matcher, port);
}

static void on_first_bytes(void *context) {
    struct ingress *ingress = context;
    const struct connection *connection = ingress->connection;
    struct slice input = buffer_slice(&connection->input);
    if (input.length && input.data[0] == TLS_HANDSHAKE_RECORD) {
        ingress->origin.scheme = SCHEME_HTTPS;
        intercept_start(ingress);
    } else if (input.length) {
        ingress->origin.scheme = SCHEME_HTTP;
        http1_server_start(ingress);
    } else if (connection->is_timed_out || connection->input_state != INPUT_OPEN) {
        if (is_stray_port(ingress->origin.port))
            ingress_record_refusal(ingress, REASON_NOT_HTTP, NULL, NULL);
        ingress_close(ingress, CLOSING_RESET);
    }
}

void ingress_await_protocol(struct ingress *ingress) {
    connection_set_timeout(ingress->connection, is_stray_port(ingress->origin.port) ? STRAY_PORT_TIMEOUT_MS
                                                                                    : FIRST_BYTE_TIMEOUT_MS);
    ingress_hand_over(ingress, on_first_bytes, ingress_abort_handler, ingress);
}

void ingress_become_tunnel(struct ingress *ingress, struct tenant *tenant, const struct origin *origin) {
    tenant_hold(tenant);
    tenant_release(ingress->tenant);
    ingress->tenant = tenant;
    ingress->way = WAY_TUNNEL;
    ingress->origin = *origin;
    ingress->is_host_fixed = true;
}

/* tproxy leaves the destination as it was, so the socket's own address is what the client dialled. */
static void route_captured(struct ingress *ingress, int socket) {
    union socket_address dialled = {0};
    getsockname(socket, &dialled.any, &(socklen_t){sizeof dialled});
    struct endpoint destination = endpoint_from_socket(&dialled.any);
    if (destination.port == DNS_PORT) {
        dns_serve_stream(ingress);
    } else if (destination.port == SANDBOX_PROXY_PORT &&
               address_equals(&destination.address, &sandbox_proxy_address)) {
        http1_server_start(ingress);
    } else {
        ingress->way = WAY_TRANSPARENT;
        ingress->origin.port = destination.port;
        host_from_address(&destination.address, &ingress->origin.host);
        ingress_await_protocol(ingress);
    }
}

void ingress_accept(int socket, struct tenant *tenant, struct list *siblings) {
    struct ingress *ingress = memory_new(sizeof *ingress);
    ingress->tenant = tenant_hold(tenant);
    ingress->connection = connection_new(socket, NULL, NULL);
    list_append(siblings, &ingress->link);
    if (tenant->access == ACCESS_SANDBOX)
        route_captured(ingress, socket);
    else
        http1_server_start(ingress);
}
