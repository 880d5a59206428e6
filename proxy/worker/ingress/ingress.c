#include "proxy/worker/ingress/ingress.h"

#include "base/sandbox_network.h"
#include "conf/judging/matcher.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/ingress/dispatch.h"
#include "proxy/worker/ingress/dns.h"
#include "proxy/worker/ingress/http1_server.h"
#include "proxy/worker/ingress/http2_server.h"
#include "proxy/worker/ingress/intercept.h"
#include "proxy/worker/ingress/passthrough.h"
#include "proxy/worker/ingress/socks.h"
#include "proxy/worker/tenant/destination.h"

#include <linux/netfilter_ipv4.h>
#include <unistd.h>

enum {

    /* On a port that no rule has, wait just long enough to give an HTTP client its JSON refusal. A client
     * that waits for the server to speak is then reset. */
    STRAY_PORT_TIMEOUT_MS = 250,
    TLS_HANDSHAKE_RECORD = 22,
    NEWCOMER_MS = 1 * SECONDS,
};

const char *ingress_via_name(const struct ingress *ingress) {
    static const char *const names[] = {[VIA_PROXY] = "proxy",
                                        [VIA_TRANSPARENT] = "transparent",
                                        [VIA_CONNECT] = "connect",
                                        [VIA_SOCKS] = "socks"};
    return names[ingress->via];
}

void ingress_record_refusal(const struct ingress *ingress, enum reason reason, const char *detail, char *id) {
    AUTO_BUFFER struct buffer subject = {0};
    const struct origin *origin = &ingress->origin;
    if (ingress->via != VIA_PROXY)
        origin_append(&(struct origin){SCHEME_TCP, origin->port, origin->host}, &subject);
    struct attempt attempt = {.via = ingress_via_name(ingress),
                              .subject = buffer_slice(&subject),
                              .connection = ingress->connection};
    refusal_record(ingress->tenant, &attempt, reason, detail);
    if (id)
        memcpy(id, attempt.id, sizeof attempt.id);
}

void ingress_close(struct ingress *ingress, enum closing how) {
    connection_close(ingress->connection, how);
    task_cancel(&ingress->leaf_arrived);
    list_remove(&ingress->link);
    list_remove(&ingress->stranger_link);
    ingress->payer->counts.connections--;
    tenant_release(ingress->payer);
    counter_add(COUNTER_CONNECTIONS, -1);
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

bool ingresses_have_newcomer(const struct list *siblings) {
    list_each (link, siblings)
        if (loop_now() < CONTAINER_OF(link, struct ingress, link)->accepted_at + NEWCOMER_MS)
            return true;
    return false;
}

void ingress_hand_over(struct ingress *ingress, void (*on_ready)(void *handler),
                       void (*abort_handler)(void *handler), void *handler) {
    ingress->abort_handler = abort_handler;
    ingress->handler = handler;
    connection_hand_over(ingress->connection, on_ready, handler);
}

static struct verdict judge_as_unlisted_tunnel(const struct ingress *ingress) {
    return ingress->via == VIA_PROXY
               ? (struct verdict){REASON_NO_RULE}
               : matcher_judge_unlisted_tunnel(ingress->tenant->profile->matcher, &ingress->origin);
}

static bool is_stray(const struct ingress *ingress) {
    uint16_t port = ingress->origin.port;
    return ingress->via != VIA_PROXY && port != 80 && port != 443 &&
           (!matcher_uses_port(ingress->tenant->profile->matcher, port) ||
            !judge_as_unlisted_tunnel(ingress).reason);
}

/* Under --ask, a connection that is neither TLS nor HTTP may become a tunnel. */
static bool try_unlisted_tunnel(struct ingress *ingress) {
    struct verdict verdict = judge_as_unlisted_tunnel(ingress);
    if (verdict.reason)
        return false;
    ingress->origin.scheme = SCHEME_TCP;
    dispatch_tunnel(ingress, NULL, verdict);
    return true;
}

static bool may_be_request_line(struct slice input) {
    bool is_whole = slice_has(input, '\n');
    struct slice line = slice_take_until(&input, '\n');
    return (!is_whole || memmem(line.data, line.length, " HTTP/", strlen(" HTTP/"))) &&
           method_is_valid(slice_take_until(&line, ' '));
}

/* False if it takes more bytes to tell. */
static bool choose_handler(struct ingress *ingress, struct slice input) {
    struct slice preface = SLICE("PRI * HTTP/2");
    if (input.data[0] == TLS_HANDSHAKE_RECORD && ingress->via != VIA_PROXY) {
        ingress->origin.scheme = SCHEME_HTTPS;
        enum passthrough_result result = passthrough_consider(ingress);
        if (result == PASSTHROUGH_NOT)
            intercept_start(ingress);
        return result != PASSTHROUGH_UNDECIDED;
    }
    if (!may_be_request_line(input) && try_unlisted_tunnel(ingress))
        return true;
    ingress->origin.scheme = SCHEME_HTTP;
    if (input.data[0] == SOCKS_VERSION && ingress->via == VIA_PROXY)
        socks_start(ingress);
    else if (!slice_equals(slice_first(input, preface.length), slice_first(preface, input.length)))
        http1_server_start(ingress);
    else if (input.length >= preface.length)
        http2_server_start(ingress);
    else
        return false;
    return true;
}

static void on_first_bytes(void *context) {
    struct ingress *ingress = context;
    struct connection *connection = ingress->connection;
    struct slice input = buffer_slice(&connection->input);
    if (input.length && choose_handler(ingress, input))
        return;
    if (connection->is_timed_out && !input.length && try_unlisted_tunnel(ingress))
        return; /* the client waits for the server to speak */
    if (connection->is_timed_out || connection->input_state != INPUT_OPEN) {
        if (connection->tls_problem)
            ingress_record_refusal(ingress, REASON_CLIENT_TLS, connection->tls_problem, NULL);
        else if (input.length)
            ingress_record_refusal(ingress, REASON_MALFORMED, "it did not finish its greeting", NULL);
        else if (is_stray(ingress))
            ingress_record_refusal(ingress, REASON_NOT_HTTP, NULL, NULL);
        ingress_close(ingress, ingress->via == VIA_PROXY ? CLOSING_NOW : CLOSING_RESET);
    } else if (input.length && !ingress->has_begun) {
        ingress->has_begun = true;
        connection_set_timeout(connection, CLIENT_HEAD_TIMEOUT_MS);
    }
}

void ingress_await_protocol(struct ingress *ingress) {
    ingress->has_begun = false;
    connection_set_timeout(ingress->connection,
                           is_stray(ingress) ? STRAY_PORT_TIMEOUT_MS : CLIENT_IDLE_TIMEOUT_MS);
    ingress_hand_over(ingress, on_first_bytes, ingress_abort_handler, ingress);
}

static void charge(struct ingress *ingress, struct tenant *tenant) {
    ingress->payer = tenant_hold(tenant);
    tenant->counts.connections++;
    connection_charge(ingress->connection, tenant->pool.budget);
}

void ingress_claim(struct ingress *ingress, struct tenant *tenant) {
    ingress->accepted_at = 0;
    if (ingress->payer->access != ACCESS_NONE || tenant == ingress->payer ||
        !budget_has_socket(tenant->pool.budget))
        return;
    list_remove(&ingress->stranger_link);
    ingress->payer->counts.connections--;
    tenant_release(ingress->payer);
    charge(ingress, tenant);
}

void ingress_redirect(struct ingress *ingress, enum via via, struct tenant *tenant,
                      const struct origin *origin) {
    ingress_claim(ingress, tenant);
    tenant_hold(tenant);
    tenant_release(ingress->tenant);
    ingress->tenant = tenant;
    ingress->via = via;
    ingress->origin = *origin;
    ingress->is_host_fixed = true;
}

/* tproxy leaves the destination as it was. For a guest it was translated, and the kernel remembers it. */
static struct endpoint dialled_by_client(int socket) {
    union socket_address dialled = {0};
    getsockname(socket, &dialled.any, &(socklen_t){sizeof dialled});
    struct endpoint own = endpoint_from_socket(&dialled.any);
    if (range_contains(&guest_listener_addresses, &own.address))
        getsockopt(socket, IPPROTO_IP, SO_ORIGINAL_DST, &dialled.v4, &(socklen_t){sizeof dialled.v4});
    return endpoint_from_socket(&dialled.any);
}

static void route_captured(struct ingress *ingress, int socket) {
    struct endpoint destination = dialled_by_client(socket);
    if (destination.port == SANDBOX_PROXY_PORT &&
        address_equals(&destination.address, &sandbox_proxy_address)) {
        ingress_await_protocol(ingress);
        return;
    }
    ingress->via = VIA_TRANSPARENT;
    ingress->origin.port = destination.port;
    destination_name(ingress->tenant, &destination.address, &ingress->origin.host);
    struct verdict verdict = destination_judge_tcp(ingress->tenant, &ingress->origin);
    if (verdict.reason != REASON_NO_RULE)
        dispatch_tunnel(ingress, NULL, verdict);
    else if (destination.port == DNS_PORT)
        dns_serve_stream(ingress);
    else
        ingress_await_protocol(ingress);
}

/* Connections that have shown no token must not keep out those that have one, so the oldest of them is closed
 * to make room. */
static bool make_room(struct tenant *tenant) {
    struct list *oldest = list_first(&tenant->strangers);
    if (budget_has_socket(tenant->pool.budget))
        return true;
    refusal_record(tenant, &(struct attempt){.via = "proxy"}, REASON_SOCKETS, NULL);
    if (oldest) {
        struct ingress *ingress = CONTAINER_OF(oldest, struct ingress, stranger_link);
        ingress->abort_handler(ingress->handler);
    }
    return oldest != NULL;
}

void ingress_accept(int socket, SSL *tls, struct tenant *tenant, struct list *siblings) {
    if (!make_room(tenant)) {
        socket_reset_on_close(socket, true);
        close(socket);
        SSL_free(tls);
        return;
    }
    struct ingress *ingress = memory_new(sizeof *ingress);
    ingress->tenant = tenant_hold(tenant);
    ingress->connection = connection_new(socket, NULL, NULL);
    ingress->accepted_at = loop_now();
    list_append(siblings, &ingress->link);
    charge(ingress, tenant);
    if (tenant->access == ACCESS_NONE)
        list_append(&tenant->strangers, &ingress->stranger_link);
    counter_add(COUNTER_CONNECTIONS, 1);
    if (tls)
        connection_start_tls(ingress->connection, tls);
    if (tenant->access == ACCESS_SANDBOX)
        route_captured(ingress, socket);
    else
        ingress_await_protocol(ingress);
}
