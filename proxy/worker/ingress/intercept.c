#include "proxy/worker/ingress/intercept.h"

#include "conf/judging/matcher.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/ingress/http1_server.h"
#include "proxy/worker/ingress/http2_server.h"
#include "proxy/worker/ingress/leaves.h"
#include "proxy/worker/io/bridge.h"

#include <errno.h>

static _Thread_local SSL_CTX *context;

/* Without a server name, the host is the CONNECT target or the address that was dialled. */
static struct verdict settle_host(struct ingress *ingress, const char *server_name, struct url *asked) {
    asked->origin = ingress->origin;
    if (server_name && host_parse(slice_of(server_name), &asked->origin.host)) {
        asked->origin = ingress->origin;
        return (struct verdict){REASON_MALFORMED};
    }
    if (ingress->is_host_fixed && !host_equals(&asked->origin.host, &ingress->origin.host))
        return (struct verdict){REASON_HOST_MISMATCH};
    ingress->origin = asked->origin;
    ingress->is_host_fixed = true;
    return matcher_judge_origin(ingress->tenant->profile->matcher, &ingress->origin);
}

/* OpenSSL calls this for every hello, also one that resumes a session or has no name. */
static int on_server_name(SSL *session, int *alert, void *unused) {
    struct ingress *ingress = SSL_get_app_data(session);
    struct url asked = {0};
    struct verdict verdict =
        settle_host(ingress, SSL_get_servername(session, TLSEXT_NAMETYPE_host_name), &asked);
    if (!verdict.reason)
        return SSL_TLSEXT_ERR_OK;
    struct attempt attempt = {.via = ingress_via_name(ingress),
                              .url = &asked,
                              .rule = verdict.rule,
                              .connection = ingress->connection};
    refusal_record(ingress->tenant, &attempt, verdict.reason, NULL);
    ingress->is_refused = true;
    *alert = SSL_AD_ACCESS_DENIED;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* OpenSSL calls this before the costly part of the handshake. Returning -1 pauses the handshake. */
static int on_certificate_needed(SSL *session, void *unused) {
    struct ingress *ingress = SSL_get_app_data(session);
    struct tenant *tenant = ingress->tenant;
    enum leaf_result result =
        leaves_use(session, &ingress->origin.host, &tenant->new_leaves, &ingress->leaf_arrived);
    if ((ingress->is_refused = result == LEAF_TOO_SOON))
        refusal_record(tenant,
                       &(struct attempt){.via = ingress_via_name(ingress), .connection = ingress->connection},
                       REASON_NEW_NAMES, NULL);
    if (result == LEAF_PENDING ||
        (result == LEAF_USED && !turnstile_pass(&tenant->handshakes, &ingress->leaf_arrived)))
        return -1;
    return result == LEAF_USED;
}

static int on_protocol_offer(SSL *session, const unsigned char **chosen, unsigned char *chosen_length,
                             const unsigned char *offer, unsigned offer_length, void *unused) {
    static const unsigned char ours[] = "\x02h2\x08http/1.1\x08http/1.0";
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_length, ours, sizeof ours - 1, offer,
                                       offer_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(void) {
    SSL_CTX *made = memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_tlsext_servername_callback(made, on_server_name);
    SSL_CTX_set_cert_cb(made, on_certificate_needed, NULL);
    SSL_CTX_set_alpn_select_cb(made, on_protocol_offer, NULL);
    /* Resumption is by ticket alone, so clients cost no memory here. */
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(made, 1);
    SSL_CTX_set_mode(made, SSL_MODE_NO_AUTO_CHAIN);
    return made;
}

static void on_leaf_arrived(struct task *task) {
    connection_wake(CONTAINER_OF(task, struct ingress, leaf_arrived)->connection);
}

static void on_progress(void *handler) {
    struct ingress *ingress = handler;
    const struct connection *connection = ingress->connection;
    if (!connection->is_handshaking) {
        (connection_chose_http2(connection) ? http2_server_start : http1_server_start)(ingress);
    } else if (connection->input_state != INPUT_OPEN || connection->is_timed_out) {
        if (!ingress->is_refused)
            ingress_record_refusal(
                ingress, REASON_CLIENT_TLS,
                connection->tls_problem ? connection->tls_problem : "it did not finish the handshake", NULL);
        ingress_close(ingress, CLOSING_CUT);
    }
}

void intercept_start(struct ingress *ingress) {
    struct connection *inner =
        ingress->connection->tls ? bridge_new(ingress->connection, NULL, NULL) : ingress->connection;
    if (!inner) {
        ingress_record_refusal(ingress, REASON_CLIENT_TLS, strerrordesc_np(errno), NULL);
        ingress_close(ingress, CLOSING_NOW);
        return;
    }
    ingress->connection = inner;
    if (!context)
        context = new_context();
    SSL *session = memory_require(SSL_new(context));
    SSL_set_app_data(session, ingress);
    SSL_set_accept_state(session);
    ingress->leaf_arrived.run = on_leaf_arrived;
    connection_start_tls(ingress->connection, session);
    connection_set_timeout(ingress->connection, CLIENT_HEAD_TIMEOUT_MS);
    ingress_hand_over(ingress, on_progress, ingress_abort_handler, ingress);
}

void intercept_free(void) {
    SSL_CTX_free(context);
    leaves_free();
}
