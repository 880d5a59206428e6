#include "proxy/worker/upstream/dial.h"

#include "base/address_class.h"
#include "conf/judging/guard.h"
#include "proxy/common/certified_key.h"
#include "proxy/common/http/basic.h"
#include "proxy/common/http/connect.h"
#include "proxy/common/own_address.h"
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/auth/type.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/http/tunnel.h"
#include "proxy/worker/io/bridge.h"
#include "proxy/worker/upstream/connector.h"
#include "proxy/worker/upstream/http1_client.h"
#include "proxy/worker/upstream/http2_client.h"
#include "proxy/worker/upstream/parent.h"
#include "proxy/worker/upstream/peers.h"
#include "proxy/worker/upstream/resolver.h"
#include "proxy/worker/upstream/resumption.h"
#include "proxy/worker/upstream/trust.h"

#include <errno.h>
#include <stdio.h>

enum {
    HANDSHAKE_TIMEOUT_MS = 15 * SECONDS
};

struct dial {
    struct pool_entry entry;
    const struct connection_need *need;
    bool has_parent;
    struct task step;
    struct lookup lookup; /* after judging, only the permitted addresses; later the parent's */
    bool is_own[LOOKUP_ADDRESS_LIMIT];
    struct peer_search *peer_search; /* NULL once it is known that the host is no peer */
    struct share peer_sockets;
    struct connector connector;
    struct share socket; /* until it has a connection */
    struct connection *connection;
    size_t scanned;
    struct dial_failure failure;
    char detail[128];
};

/* A dial keeps no pointer into the policy, since it outlasts the reload for a grant. */
static const struct parent_settings *parent(void) {
    return worker_policy()->upstream.parent;
}

static void finish(struct dial *dial, enum reason reason, const char *detail) {
    dial->failure = (struct dial_failure){reason, detail};
    task_schedule(dial->need->task);
}

/* Resolving and judging. */

static enum reason judge_address(const struct dial *dial, const struct address *address, bool *is_own) {
    const struct origin *origin = dial->need->origin;
    struct endpoint inner = {address_unwrap(address), origin->port};
    if (!own_address_check(&inner.address, is_own) ||
        (!*is_own && !address_equals(address, &inner.address) && !own_address_check(address, is_own)))
        return REASON_CONNECT;
    if (*is_own && worker_has_listeners() && guard_is_listener(worker_policy(), &inner))
        return REASON_OWN_LISTENER;
    return guard_judge(dial->need->rule, origin->scheme, address, *is_own);
}

static void choose_address(struct dial *dial, size_t index) {
    dial->entry.route.peer.address = dial->lookup.addresses[index];
    dial->entry.route.peer.is_own = dial->is_own[index];
}

static void judge_addresses(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, step);
    struct lookup *lookup = &dial->lookup;
    const char *absence = peer_explain_absence(dial->entry.pool->peers, &dial->need->origin->host);
    struct dial_failure failure = {REASON_DNS, absence ? absence : lookup->problem};
    size_t permitted = 0;
    for (size_t i = 0; i < lookup->count; i++) {
        enum reason reason = judge_address(dial, &lookup->addresses[i], &dial->is_own[permitted]);
        if (!reason) {
            lookup->addresses[permitted++] = lookup->addresses[i];
        } else if (reason == REASON_CONNECT) {
            failure = (struct dial_failure){reason, strerrordesc_np(errno)};
        } else if (failure.reason == REASON_DNS) {
            snprintf(dial->detail, sizeof dial->detail, "%s", address_format(&lookup->addresses[i]).text);
            failure = (struct dial_failure){reason, dial->detail};
        }
    }
    for (size_t i = 0; i < permitted && dial->has_parent; i++)
        if (parent_excepts_address(parent(), &lookup->addresses[i]))
            dial->has_parent = false;
    /* A parent picks among the addresses itself, so all must pass. */
    bool may_dial = permitted && (!dial->has_parent || permitted == lookup->count);
    lookup->count = permitted;
    choose_address(dial, 0);
    finish(dial, may_dial ? REASON_NONE : failure.reason, may_dial ? NULL : failure.detail);
}

static void resolve(struct dial *dial) {
    const struct connection_need *need = dial->need;
    const struct host *host = &need->origin->host;
    dial->entry.route.peer.is_unresolved = dial->has_parent && worker_policy()->upstream.parent_resolves &&
                                           !host->is_address && !host_is_local(host);
    if (dial->entry.route.peer.is_unresolved)
        finish(dial, guard_judge_unresolved(need->rule, need->origin), NULL);
    else
        lookup_start(&dial->lookup, host, &dial->step);
}

static void end_peer_search(struct dial *dial) {
    share_leave(&dial->peer_sockets);
    peer_search_free(dial->peer_search);
    dial->peer_search = NULL;
}

static void after_peer_search(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, step);
    task->run = judge_addresses;
    if (dial->lookup.count) {
        dial->has_parent = false;
        judge_addresses(task);
        return;
    }
    const char *problem = peer_search_problem(dial->peer_search);
    end_peer_search(dial);
    if (problem) /* the host may know another by this name, which must not get the peer's request */
        finish(dial, REASON_DNS, problem);
    else
        resolve(dial);
}

static bool may_be_shared(const struct connection_need *need) {
    return need->protocol == PROTOCOL_CLEAR_HTTP2 ||
           (need->protocol == PROTOCOL_BEST && need->origin->scheme == SCHEME_HTTPS);
}

struct dial *dial_new(struct pool *pool, const struct connection_need *need) {
    const struct host *host = &need->origin->host;
    struct dial *dial = memory_new(sizeof *dial);
    *dial = (struct dial){
        .entry.pool = pool,
        .entry.route = {.origin = *need->origin,
                        .protocol = need->protocol,
                        .era = pool->era,
                        .certificate = pool_certificate_number(need->rule),
                        .certificate_version = need->certificate_version},
        .need = need,
        .has_parent = policy_parent_for(worker_policy(), need->origin) != NULL,
        .step.run = judge_addresses,
        .connector = CONNECTOR_NONE,
    };
    if (!budget_has_socket(pool->budget)) {
        finish(dial, REASON_SOCKETS, NULL);
        return dial;
    }
    share_join(&dial->socket, pool->budget);
    share_add_sockets(&dial->socket, 1);
    if (may_be_shared(need))
        pool_announce_dial(&dial->entry);
    if (peer_is_possible(pool->peers, host)) {
        share_join(&dial->peer_sockets, pool->budget);
        share_add_sockets(&dial->peer_sockets, PEER_SEARCH_SOCKETS);
        dial->step.run = after_peer_search;
        dial->peer_search = peer_search_start(pool->peers, &dial->lookup, host, &dial->step);
    } else {
        resolve(dial);
    }
    return dial;
}

/* Connecting, last step first. */

static void on_tls_progress(void *context) {
    struct dial *dial = context;
    const struct connection *connection = dial->connection;
    if (dial->failure.reason)
        return;
    if (!connection->is_handshaking)
        finish(dial, REASON_NONE, NULL);
    else if (connection->tls_problem)
        finish(dial, REASON_ORIGIN_TLS, connection->tls_problem);
    else if (connection->input_state != INPUT_OPEN)
        finish(dial, REASON_ORIGIN_CLOSED, "during the TLS handshake");
    else if (connection->is_timed_out)
        finish(dial, REASON_ORIGIN_TIMEOUT, "during the TLS handshake");
}

static void present_certificate(struct dial *dial) {
    struct credential_values values = credential_values(dial->need->rule->certificate, dial->need->tenant);
    AUTO_CERTIFIED struct certified_key certified = {0};
    const char *problem =
        certified_key_read(values.parts[PART_SECRET], values.parts[PART_PRIVATE_KEY], &certified);
    if (problem || (problem = certified_key_use(&certified, dial->connection->tls)))
        finish(dial, REASON_SECRET, problem);
}

static void greet_origin(struct dial *dial) {
    const struct connection_need *need = dial->need;
    if (need->origin->scheme == SCHEME_HTTPS && need->protocol != PROTOCOL_NONE) {
        struct connection *inner =
            dial->connection->tls ? bridge_new(dial->connection, on_tls_progress, dial) : dial->connection;
        if (!inner) {
            finish(dial, REASON_CONNECT, strerrordesc_np(errno));
            return;
        }
        dial->connection = inner;
        connection_start_tls(inner, trust_new_session(&need->origin->host, need->protocol == PROTOCOL_BEST));
        if (need->rule->certificate)
            present_certificate(dial);
        else
            resumption_offer(&dial->entry.pool->sessions, need->origin, inner->tls);
    }
    connection_set_timeout(dial->connection, HANDSHAKE_TIMEOUT_MS);
    connection_hand_over(dial->connection, on_tls_progress, dial);
}

static void on_parent_progress(void *context) {
    struct dial *dial = context;
    struct connection *connection = dial->connection;
    if (dial->failure.reason)
        return;
    unsigned status = parent_read_answer(connection, &dial->scanned);
    snprintf(dial->detail, sizeof dial->detail, "it answered %u", status);
    if (status / 100 == 2 || (dial->entry.route.is_to_parent && !connection->is_handshaking))
        greet_origin(dial);
    else if (status || connection->tls_problem)
        finish(dial, REASON_PARENT, status ? dial->detail : connection->tls_problem);
    else if (connection->input_state != INPUT_OPEN || connection->is_timed_out)
        finish(dial, REASON_PARENT, "it did not answer");
}

static void ask_for_tunnel(struct dial *dial) {
    const struct credential *credential = parent()->credential;
    AUTO_BUFFER struct buffer authorization = {.is_secret = true};
    if (credential) {
        struct credential_values values = credential_values(credential, dial->need->tenant);
        if (!values.version) {
            finish(dial, REASON_SECRET, "it is the parent proxy's");
            return;
        }
        basic_append(&authorization, slice_of(credential->auth.user), values.parts[PART_SECRET]);
    }
    connect_write_request(dial->need->origin, buffer_slice(&authorization),
                          connection_output(dial->connection));
}

static void greet_parent(struct dial *dial) {
    const struct connection_need *need = dial->need;
    /* Parents often allow CONNECT only to port 443, so plain requests go to them as they are. */
    dial->entry.route.is_to_parent = need->origin->scheme == SCHEME_HTTP && need->protocol == PROTOCOL_BEST;
    connection_set_timeout(dial->connection, HANDSHAKE_TIMEOUT_MS);
    connection_hand_over(dial->connection, on_parent_progress, dial);
    if (parent()->origin.scheme == SCHEME_HTTPS)
        connection_start_tls(dial->connection, trust_new_session(&parent()->origin.host, false));
    if (!dial->entry.route.is_to_parent)
        ask_for_tunnel(dial);
}

static void on_connected(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, step);
    struct connector *connector = &dial->connector;
    end_peer_search(dial);
    if (connector->socket < 0) {
        enum reason reason = connector->problem == ETIMEDOUT ? REASON_ORIGIN_TIMEOUT : REASON_CONNECT;
        finish(dial, dial->has_parent ? REASON_PARENT : reason,
               connector->tried ? strerrordesc_np(connector->problem) : dial->lookup.problem);
        return;
    }
    dial->connection = connection_new(descriptor_take(&connector->socket), NULL, NULL);
    connection_charge(dial->connection, dial->socket.budget);
    share_leave(&dial->socket);
    if (dial->has_parent) {
        greet_parent(dial);
    } else {
        choose_address(dial, connector->tried - 1);
        greet_origin(dial);
    }
}

static void connect_to_addresses(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, step);
    task->run = on_connected;
    connector_start(&dial->connector, &dial->lookup,
                    dial->has_parent ? parent()->origin.port : dial->need->origin->port,
                    dial->peer_search ? peer_search_socket(dial->peer_search) : -1, task);
}

void dial_connect(struct dial *dial) {
    dial->step.run = connect_to_addresses;
    if (dial->has_parent)
        lookup_start(&dial->lookup, &parent()->origin.host, &dial->step);
    else
        task_schedule(&dial->step);
}

struct dial_failure dial_failure(const struct dial *dial) {
    return dial->failure;
}

static struct stream *start_codec(struct dial *dial) {
    struct connection *connection = dial->connection;
    struct pool_entry *entry = &dial->entry;
    dial->connection = NULL;
    if (entry->route.protocol == PROTOCOL_NONE)
        return tunnel_to_origin(connection);
    if (entry->route.protocol != PROTOCOL_CLEAR_HTTP2 && !connection_chose_http2(connection))
        return http1_client_new(connection, entry->pool, &entry->route);
    pool_settle(entry);
    return http2_client_new(connection, entry->pool, &entry->route);
}

struct stream *dial_take_stream(struct dial *dial) {
    struct stream *stream = start_codec(dial);
    stream->peer = dial->entry.route.peer;
    return stream;
}

void dial_free(struct dial *dial) {
    if (!dial)
        return;
    pool_disappoint(&dial->entry);
    pool_remove(&dial->entry);
    end_peer_search(dial);
    lookup_cancel(&dial->lookup);
    task_cancel(&dial->step);
    connector_stop(&dial->connector);
    share_leave(&dial->socket);
    if (dial->connection)
        connection_close(dial->connection, CLOSING_NOW);
    free(dial);
}
