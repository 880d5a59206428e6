#include "proxy/upstream/dial.h"

#include "base/address_class.h"
#include "conf/guard.h"
#include "proxy/http/http1_client.h"
#include "proxy/upstream/own_address.h"
#include "proxy/upstream/resolver.h"
#include "proxy/upstream/trust.h"
#include "proxy/worker/worker.h"

#include <errno.h>

enum {
    CONNECT_TIMEOUT_MS = 10 * SECONDS,
    NEXT_ADDRESS_AFTER_MS = 2 * SECONDS,
    HANDSHAKE_TIMEOUT_MS = 15 * SECONDS,
};

struct dial {
    struct route route;
    const struct rule *rule;
    struct task *done;
    struct task resolved;
    struct lookup lookup; /* after judging, only the permitted addresses */
    bool is_own[LOOKUP_ADDRESS_LIMIT];
    size_t tried;
    int socket;
    struct event *connecting;
    struct connection *connection;
    struct dial_failure failure;
    struct address_text refused;
};

static void finish(struct dial *dial, enum reason reason, const char *detail) {
    dial->failure = (struct dial_failure){reason, detail};
    task_schedule(dial->done);
}

static enum reason judge_address(const struct dial *dial, const struct address *address, bool *is_own) {
    struct endpoint inner = {address_unwrap(address), dial->route.origin.port};
    if (!own_address_check(&inner.address, is_own) ||
        (!*is_own && !address_equals(address, &inner.address) && !own_address_check(address, is_own)))
        return REASON_CONNECT;
    if (*is_own && worker_has_listeners() && guard_is_listener(worker_policy(), &inner))
        return REASON_OWN_LISTENER;
    return guard_judge(dial->rule, dial->route.origin.scheme, address, *is_own);
}

static void judge_addresses(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, resolved);
    struct lookup *lookup = &dial->lookup;
    struct dial_failure failure = {REASON_DNS, lookup->problem};
    size_t permitted = 0;
    for (size_t i = 0; i < lookup->count; i++) {
        enum reason reason = judge_address(dial, &lookup->addresses[i], &dial->is_own[permitted]);
        if (!reason) {
            lookup->addresses[permitted++] = lookup->addresses[i];
        } else if (reason == REASON_CONNECT) {
            failure = (struct dial_failure){reason, strerrordesc_np(errno)};
        } else if (failure.reason == REASON_DNS) {
            dial->refused = address_format(&lookup->addresses[i]);
            failure = (struct dial_failure){reason, dial->refused.text};
        }
    }
    lookup->count = permitted;
    finish(dial, permitted ? REASON_NONE : failure.reason, permitted ? NULL : failure.detail);
}

struct dial *dial_new(const struct origin *origin, const struct rule *rule, struct task *done) {
    struct dial *dial = memory_new(sizeof *dial);
    *dial = (struct dial){
        .route.origin = *origin, .rule = rule, .done = done, .resolved.run = judge_addresses, .socket = -1};
    lookup_start(&dial->lookup, &origin->host, &dial->resolved);
    return dial;
}

static void on_handshake_progress(void *context) {
    struct dial *dial = context;
    const struct connection *connection = dial->connection;
    if (!connection->is_handshaking)
        finish(dial, REASON_NONE, NULL);
    else if (connection->tls_problem)
        finish(dial, REASON_ORIGIN_TLS, connection->tls_problem);
    else if (connection->input_state != INPUT_OPEN)
        finish(dial, REASON_ORIGIN_CLOSED, "during the TLS handshake");
    else if (connection->is_timed_out)
        finish(dial, REASON_ORIGIN_TIMEOUT, "during the TLS handshake");
}

static void stop_connecting(struct dial *dial) {
    if (dial->connecting)
        event_free(dial->connecting);
    dial->connecting = NULL;
}

static void try_next_address(struct dial *dial, int problem);

static void on_connected(evutil_socket_t socket, short what, void *context) {
    struct dial *dial = context;
    int problem = ETIMEDOUT;
    if (what & EV_WRITE)
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    stop_connecting(dial);
    if (problem) {
        try_next_address(dial, problem);
        return;
    }
    dial->connection = connection_new(descriptor_take(&dial->socket), on_handshake_progress, dial);
    connection_set_timeout(dial->connection, HANDSHAKE_TIMEOUT_MS);
    if (dial->route.origin.scheme == SCHEME_HTTPS)
        connection_start_tls(dial->connection, trust_new_session(&dial->route.origin.host));
    else
        finish(dial, REASON_NONE, NULL);
}

static bool start_connecting(struct dial *dial) {
    union socket_address target;
    socklen_t length =
        endpoint_to_socket(&(struct endpoint){dial->route.address, dial->route.origin.port}, &target);
    dial->socket = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->socket < 0 || (connect(dial->socket, &target.any, length) < 0 && errno != EINPROGRESS))
        return false;
    dial->connecting = memory_require(event_new(loop_base(), dial->socket, EV_WRITE, on_connected, dial));
    event_add_after(dial->connecting,
                    dial->tried < dial->lookup.count ? NEXT_ADDRESS_AFTER_MS : CONNECT_TIMEOUT_MS);
    return true;
}

static void try_next_address(struct dial *dial, int problem) {
    while (dial->tried < dial->lookup.count) {
        descriptor_close(&dial->socket);
        dial->route.address = dial->lookup.addresses[dial->tried];
        dial->route.is_own_address = dial->is_own[dial->tried++];
        if (start_connecting(dial))
            return;
        /* That this machine lacks a family says less than what an earlier address did. */
        if (!problem || (errno != ENETUNREACH && errno != EAFNOSUPPORT))
            problem = errno;
    }
    finish(dial, problem == ETIMEDOUT ? REASON_ORIGIN_TIMEOUT : REASON_CONNECT, strerrordesc_np(problem));
}

void dial_connect(struct dial *dial) {
    try_next_address(dial, 0);
}

struct dial_failure dial_failure(const struct dial *dial) {
    return dial->failure;
}

struct stream *dial_take_stream(struct dial *dial, struct pool *pool) {
    struct stream *stream = http1_client_new(dial->connection, pool, &dial->route);
    dial->connection = NULL;
    return stream;
}

void dial_free(struct dial *dial) {
    if (!dial)
        return;
    lookup_cancel(&dial->lookup);
    task_cancel(&dial->resolved);
    stop_connecting(dial);
    descriptor_close(&dial->socket);
    if (dial->connection)
        connection_close(dial->connection, CLOSING_NOW);
    free(dial);
}
