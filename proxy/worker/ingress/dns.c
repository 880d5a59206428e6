#include "proxy/worker/ingress/dns.h"

#include "base/datagram.h"
#include "base/sandbox_network.h"
#include "conf/judging/matcher.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/ingress/dns_message.h"
#include "proxy/worker/tenant/destination.h"
#include "proxy/worker/tenant/holds.h"
#include "proxy/worker/tenant/stand_ins.h"

enum {
    DATAGRAMS_PER_TURN = 32,
    STREAM_TIMEOUT_MS = 30 * SECONDS,
    LENGTH_SIZE = 2,
};

struct asker {
    struct tenant *tenant;
    struct connection *connection; /* one of these two is NULL */
    const struct datagram *query;
    struct address stand_in; /* storage for the answer */
};

/* What a name has. Either address may be NULL. */
struct entry {
    bool exists;
    const struct address *v4;
    const struct address *v6;
};

/* A host that may be internal gets an address that looks internal, or a program's own guard against SSRF
 * would let it by. */
static struct entry entry_for_allowed(const struct tenant *tenant, const struct host *host,
                                      const struct rule *rule) {
    const struct address *own = tcp_hosts_address(matcher_tcp_hosts(tenant->profile->matcher), host);
    const struct address *web = rule->addresses.count ? &sandbox_web_address : &sandbox_public_web_address;
    return (struct entry){true, own ? own : web};
}

/* Servers ask for the names of the addresses that they listen on and are called from. */
static bool is_reverse_of_own_address(struct slice name) {
    uint8_t bytes[4];
    for (size_t i = sizeof bytes; i-- > 0;) {
        uint64_t number = 0;
        if (!slice_to_number(slice_take_until(&name, '.'), UINT8_MAX, &number))
            return false;
        bytes[i] = (uint8_t)number;
    }
    struct address address = address_from_v4(bytes);
    return slice_equals(name, SLICE("in-addr.arpa")) &&
           (address_is_loopback(&address) || address_is_unspecified(&address) ||
            range_contains(&sandbox_addresses, &address) || sandbox_is_web_address(&address));
}

/* apt and gRPC ask for records such as _http._tcp.HOST before they ask for HOST's address. */
static bool is_service_of_allowed_host(const struct tenant *tenant, struct slice name) {
    struct host host;
    while (name.length && name.data[0] == '_')
        slice_take_until(&name, '.');
    return !host_parse(name, &host) &&
           (destination_is_own(&host) || !matcher_judge_host(tenant->profile->matcher, &host).reason);
}

/* `hopeless` says why no rule would help, or is NULL if one for the URL would. */
static struct entry refuse(const struct asker *asker, struct slice name, const struct url *url,
                           struct verdict verdict, const char *hopeless) {
    AUTO_BUFFER struct buffer subject = {0};
    buffer_append(&subject, SLICE("dns:"));
    buffer_append(&subject, name);
    struct attempt attempt = {.via = "dns",
                              .url = hopeless ? NULL : url,
                              .subject = buffer_slice(&subject),
                              .rule = verdict.rule,
                              .connection = asker->connection,
                              .query = asker->query};
    refusal_record(asker->tenant, &attempt, verdict.reason, hopeless);
    return (struct entry){0};
}

static struct entry look_up(struct asker *asker, const struct dns_question *question) {
    const struct tenant *tenant = asker->tenant;
    struct slice asked = {question->name, question->name_length};
    struct url url = {.origin = {SCHEME_HTTPS, 443}};
    const struct host *host = &url.origin.host;
    if (host_parse(asked, &url.origin.host) || host->is_address)
        return refuse(asker, asked, NULL, (struct verdict){REASON_NO_RULE}, "it is not the name of a host");
    if (strcmp(host->name, SANDBOX_PROXY_NAME) == 0)
        return (struct entry){true, &sandbox_proxy_address};
    struct verdict verdict = matcher_judge_host(tenant->profile->matcher, host);
    /* The sandbox's own names resolve to loopback, unless a rule names them. Localhost always does, since its
     * rules work by capturing ports on loopback. */
    bool has_rule = !verdict.reason && verdict.rule != tenant->profile->learn_rule;
    if (destination_is_own(host) && (!has_rule || host_is_local(host))) /* as /etc/hosts has them */
        return (struct entry){true, &loopback_v4, strcmp(host->name, SANDBOX_OWN_NAME) ? &loopback_v6 : NULL};
    bool is_unlisted = verdict_is_unlisted(verdict);
    if (!verdict.reason && !is_unlisted)
        return entry_for_allowed(tenant, host, verdict.rule);
    if (is_reverse_of_own_address(host_name(host)))
        return (struct entry){0};
    /* A resolver gives up within seconds, so the question waits for the connection. Nothing is looked up. */
    if (is_unlisted && question->type == DNS_TYPE_A)
        asker->stand_in = stand_in_for(tenant->name, host);
    if (is_unlisted)
        return (struct entry){true, &asker->stand_in};
    if (question->type == DNS_TYPE_A || question->type == DNS_TYPE_AAAA || question->type == DNS_TYPE_HTTPS)
        return refuse(asker, host_name(host), &url, verdict, NULL);
    if (verdict.reason == REASON_NO_RULE && is_service_of_allowed_host(tenant, host_name(host)))
        return (struct entry){true};
    return refuse(
        asker, host_name(host), &url, verdict,
        "only addresses are looked up, not SRV, TXT or other records; give the program the server's own "
        "name");
}

/* 0 if it gets no answer. */
static size_t answer_query(struct asker *asker, struct slice packet, uint8_t *answer) {
    struct dns_question question;
    if (!dns_is_query(packet))
        return 0;
    if (!dns_parse_question(packet, &question))
        return dns_write_answer(packet, NULL, DNS_FORMAT_ERROR, NULL, answer);
    struct entry entry = look_up(asker, &question);
    const struct address *address = question.type == DNS_TYPE_A ? entry.v4 : NULL;
    return dns_write_answer(packet, &question, entry.exists ? DNS_NO_ERROR : DNS_NO_SUCH_NAME,
                            question.type == DNS_TYPE_AAAA ? entry.v6 : address, answer);
}

void dns_serve_datagrams(int socket, struct tenant *tenant) {
    struct datagram datagram;
    for (int i = 0; i < DATAGRAMS_PER_TURN && datagram_receive(socket, &datagram); i++) {
        datagram.length =
            answer_query(&(struct asker){tenant, .query = &datagram},
                         (struct slice){(const char *)datagram.bytes, datagram.length}, datagram.bytes);
        if (datagram.length && !holds_take_answer(tenant, socket, &datagram))
            datagram_reply(socket, &datagram);
    }
}

static void on_stream_ready(void *handler) {
    struct ingress *ingress = handler;
    struct connection *connection = ingress->connection;
    while (buffer_length(&connection->input) >= LENGTH_SIZE && !connection_is_congested(connection)) {
        struct slice input = buffer_slice(&connection->input);
        size_t length = (size_t)(uint8_t)input.data[0] << 8 | (uint8_t)input.data[1];
        if (input.length < LENGTH_SIZE + length)
            break;
        uint8_t answer[LENGTH_SIZE + DNS_ANSWER_SIZE_LIMIT];
        size_t size = answer_query(&(struct asker){ingress->tenant, connection},
                                   (struct slice){input.data + LENGTH_SIZE, length}, answer + LENGTH_SIZE);
        answer[0] = (uint8_t)(size >> 8);
        answer[1] = (uint8_t)size;
        if (size)
            buffer_append(connection_output(connection),
                          (struct slice){(const char *)answer, LENGTH_SIZE + size});
        buffer_consume(&connection->input, LENGTH_SIZE + length);
        connection_set_timeout(connection, STREAM_TIMEOUT_MS);
    }
    if (connection->is_timed_out || connection->input_state != INPUT_OPEN)
        ingress_close(ingress, CLOSING_GRACEFULLY);
}

void dns_serve_stream(struct ingress *ingress) {
    connection_set_timeout(ingress->connection, STREAM_TIMEOUT_MS);
    ingress_hand_over(ingress, on_stream_ready, ingress_abort_handler, ingress);
}
