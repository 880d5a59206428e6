#include "proxy/worker/ingress/dispatch.h"

#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/ingress/target.h"

enum dispatch_result dispatch_request(struct ingress *ingress, struct stream *client,
                                      const struct message *request) {
    struct exchange *exchange = exchange_new(request);
    struct target target = target_find(ingress, exchange_request(exchange), exchange_url(exchange));
    bool is_web_connect = target.kind == TARGET_WEB_CONNECT && !target.verdict.reason;
    target.connection = ingress->connection;
    ingress_claim(ingress, target.tenant);
    if (is_web_connect)
        ingress_redirect(ingress, VIA_CONNECT, target.tenant, &exchange_url(exchange)->origin);
    exchange_start(exchange, client, &target);
    return is_web_connect ? DISPATCHED_CONNECT : DISPATCHED_EXCHANGE;
}

static void close_ingress(void *ingress, enum closing how) {
    ingress_close(ingress, how);
}

struct stream *dispatch_switch_to_tunnel(struct ingress *ingress, tunnel_answer *answer) {
    struct stream *tunnel = tunnel_from_client(
        ingress->connection,
        (struct tunnel_client){.answer = answer, .close = close_ingress, .owner = ingress});
    ingress_hand_over(ingress, tunnel_on_ready, tunnel_abort, tunnel);
    return tunnel;
}

void dispatch_tunnel(struct ingress *ingress, tunnel_answer *answer, struct verdict verdict) {
    struct exchange *exchange = exchange_new(&(struct message){.method = SLICE("CONNECT")});
    *exchange_url(exchange) = (struct url){.origin = ingress->origin, .path = SLICE(""), .query = SLICE("")};
    struct target target = {
        .tenant = ingress->tenant,
        .via = ingress_via_name(ingress),
        .connection = ingress->connection,
        .kind = TARGET_TUNNEL,
        .has_url = true,
        /* A token may have ended since the CONNECT that showed it. */
        .verdict = tenant_is_valid(ingress->tenant) ? verdict : (struct verdict){REASON_TOKEN},
    };
    exchange_start(exchange, dispatch_switch_to_tunnel(ingress, answer), &target);
}

void dispatch_refusal(const struct ingress *ingress, struct stream *client, enum reason reason,
                      const char *detail) {
    char id[AUDIT_ID_SIZE];
    ingress_record_refusal(ingress, reason, detail, id);
    refusal_send(client, id, reason, detail, 0);
    client->operations->release(client);
}
