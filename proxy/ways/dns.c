#include "proxy/ways/dns.h"

#include "base/datagram.h"
#include "base/sandbox_network.h"
#include "conf/matcher.h"
#include "proxy/exchange/refusal.h"
#include "proxy/ways/dns_message.h"

enum {
    DATAGRAMS_PER_TURN = 32,
    STREAM_TIMEOUT_MS = 30 * SECONDS,
    LENGTH_SIZE = 2,
};

/* NULL for a name that is refused. */
static const struct address *address_for(struct tenant *tenant, struct slice name) {
    struct url url = {.origin = {SCHEME_HTTPS, 443}};
    const struct host *host = &url.origin.host;
    bool is_name = !host_parse(name, &url.origin.host) && !host->is_address;
    if (is_name && strcmp(host->name, SANDBOX_PROXY_NAME) == 0)
        return &sandbox_proxy_address;
    struct verdict verdict =
        is_name ? matcher_judge_host(tenant->profile->matcher, host) : (struct verdict){REASON_NO_RULE};
    if (!verdict.reason) {
        const struct address *own = tcp_hosts_address(matcher_tcp_hosts(tenant->profile->matcher), host);
        return own ? own : &sandbox_web_address;
    }

    AUTO_BUFFER struct buffer subject = {0};
    buffer_append(&subject, SLICE("dns:"));
    buffer_append(&subject, is_name ? host_name(host) : name);
    struct attempt attempt = {
        .via = "dns", .url = is_name ? &url : NULL, .subject = buffer_slice(&subject), .rule = verdict.rule};
    refusal_record(tenant, &attempt, verdict.reason, NULL);
    return NULL;
}

/* 0 if it gets no answer. */
static size_t answer_query(struct tenant *tenant, struct slice packet, uint8_t *answer) {
    struct dns_question question;
    if (!dns_is_query(packet))
        return 0;
    if (!dns_parse_question(packet, &question))
        return dns_write_answer(packet, NULL, DNS_FORMAT_ERROR, NULL, answer);
    const struct address *address = address_for(tenant, (struct slice){question.name, question.name_length});
    return dns_write_answer(packet, &question, address ? DNS_NO_ERROR : DNS_NO_SUCH_NAME,
                            question.type == DNS_TYPE_A ? address : NULL, answer);
}

void dns_serve_datagrams(int socket, struct tenant *tenant) {
    struct datagram datagram;
    for (int i = 0; i < DATAGRAMS_PER_TURN && datagram_receive(socket, &datagram); i++) {
        datagram.length = answer_query(tenant, (struct slice){(const char *)datagram.bytes, datagram.length},
                                       datagram.bytes);
        if (datagram.length)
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
        size_t size = answer_query(ingress->tenant, (struct slice){input.data + LENGTH_SIZE, length},
                                   answer + LENGTH_SIZE);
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
