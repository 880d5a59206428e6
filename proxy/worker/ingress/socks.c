#include "proxy/worker/ingress/socks.h"

#include "base/sandbox_network.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/ingress/dispatch.h"
#include "proxy/worker/ingress/token_tenants.h"
#include "proxy/worker/tenant/destination.h"

static void send_bytes(struct connection *connection, const uint8_t *bytes, size_t count) {
    buffer_append(connection_output(connection), (struct slice){(const char *)bytes, count});
}

static void send_answer(struct connection *connection, enum socks_answer answer) {
    const uint8_t bytes[10] = {SOCKS_VERSION, (uint8_t)answer, 0, 1}; /* bound to 0.0.0.0:0 */
    send_bytes(connection, bytes, sizeof bytes);
}

static void answer_for_tunnel(struct connection *connection, const struct message *reply) {
    enum socks_answer refusal = reply->status < 500 ? SOCKS_NOT_ALLOWED : SOCKS_HOST_UNREACHABLE;
    send_answer(connection, reply->opens_tunnel ? SOCKS_SUCCEEDED : refusal);
}

static void refuse(struct ingress *ingress, enum reason reason, const char *detail) {
    refusal_record(ingress->tenant, &(struct attempt){.via = "socks", .connection = ingress->connection},
                   reason, detail);
    ingress_close(ingress, CLOSING_GRACEFULLY);
}

/* Consumes a message of this size. If there is none yet and none will come, ends the connection. */
static bool has_message(struct ingress *ingress, size_t size) {
    struct connection *connection = ingress->connection;
    buffer_consume(&connection->input, size);
    if (!size && connection->is_timed_out)
        refuse(ingress, REASON_CLIENT_TIMEOUT, NULL);
    else if (!size && connection->input_state != INPUT_OPEN)
        refuse(ingress, REASON_MALFORMED, "it did not finish its SOCKS handshake");
    return size > 0;
}

static void route(struct ingress *ingress, const struct origin *asked) {
    ingress_redirect(ingress, VIA_SOCKS, ingress->tenant, asked);
    /* A socks5:// client in a sandbox has looked the name up, and sends what our DNS made up. */
    bool is_made_up = asked->host.is_address && ingress->tenant->access == ACCESS_SANDBOX;
    if (is_made_up)
        destination_name(ingress->tenant, &asked->host.address, &ingress->origin.host);
    ingress->is_host_fixed = !is_made_up || !sandbox_is_web_address(&asked->host.address);

    struct verdict verdict = destination_judge_tcp(ingress->tenant, &ingress->origin);
    bool is_tunnel = verdict.reason != REASON_NO_RULE;
    if (!is_tunnel)
        verdict = ingress->is_host_fixed ? destination_judge_web(ingress->tenant, &ingress->origin)
                                         : (struct verdict){REASON_NONE};
    if (is_tunnel || verdict.reason) {
        dispatch_tunnel(ingress, answer_for_tunnel, verdict);
        return;
    }
    send_answer(ingress->connection, SOCKS_SUCCEEDED);
    ingress_await_protocol(ingress);
}

static void on_request(void *context) {
    struct ingress *ingress = context;
    struct socks_request request;
    if (!has_message(ingress, socks_read_request(buffer_slice(&ingress->connection->input), &request)))
        return;
    if (request.answer || !tenant_is_valid(ingress->tenant)) {
        send_answer(ingress->connection, request.answer ? request.answer : SOCKS_NOT_ALLOWED);
        refuse(ingress, request.answer ? REASON_MALFORMED : REASON_TOKEN, request.problem);
    } else {
        route(ingress, &request.origin);
    }
}

static void on_login(void *context) {
    struct ingress *ingress = context;
    struct slice password;
    if (!has_message(ingress, socks_read_login(buffer_slice(&ingress->connection->input), &password)))
        return;
    struct tenant *tenant =
        ingress->tenant->access == ACCESS_NONE ? token_tenants_get(password) : ingress->tenant;
    bool is_known = tenant && tenant_is_valid(tenant);
    send_bytes(ingress->connection, (uint8_t[]){1, !is_known}, 2);
    if (!is_known) {
        refuse(ingress, REASON_TOKEN, TOKEN_UNKNOWN);
        return;
    }
    ingress_redirect(ingress, VIA_PROXY, tenant, &ingress->origin);
    ingress_hand_over(ingress, on_request, ingress_abort_handler, ingress);
}

static void on_greeting(void *context) {
    struct ingress *ingress = context;
    struct slice methods;
    if (!has_message(ingress, socks_read_greeting(buffer_slice(&ingress->connection->input), &methods)))
        return;
    enum socks_method method = slice_has(methods, SOCKS_PASSWORD) ? SOCKS_PASSWORD : SOCKS_NO_METHOD;
    if (ingress->tenant->access != ACCESS_NONE && slice_has(methods, SOCKS_NO_AUTHENTICATION))
        method = SOCKS_NO_AUTHENTICATION;
    send_bytes(ingress->connection, (uint8_t[]){SOCKS_VERSION, (uint8_t)method}, 2);
    if (method == SOCKS_NO_METHOD)
        refuse(ingress, REASON_TOKEN, NULL);
    else
        ingress_hand_over(ingress, method == SOCKS_PASSWORD ? on_login : on_request, ingress_abort_handler,
                          ingress);
}

void socks_start(struct ingress *ingress) {
    connection_set_timeout(ingress->connection, CLIENT_HEAD_TIMEOUT_MS);
    ingress_hand_over(ingress, on_greeting, ingress_abort_handler, ingress);
}
