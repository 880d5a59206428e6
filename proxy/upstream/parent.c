#include "proxy/upstream/parent.h"

#include "proxy/http/http1_head.h"

bool parent_excepts_address(const struct parent_settings *parent, const struct address *address) {
    vector_each (range, &parent->except_addresses)
        if (range_contains(range, address))
            return true;
    return address_is_loopback(address); /* the parent would take it for its own */
}

void parent_write_connect(const struct origin *origin, struct slice authorization, struct buffer *out) {
    AUTO_BUFFER struct buffer authority = {0};
    origin_append_authority(&(struct origin){SCHEME_TCP, origin->port, origin->host}, &authority);
    const char *text = buffer_string(&authority);
    buffer_append_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", text, text);
    if (authorization.length)
        buffer_append_format(out, "Proxy-Authorization: %.*s\r\n", SLICE_ARGS(authorization));
    buffer_append(out, SLICE("\r\n"));
}

unsigned parent_read_answer(struct connection *connection, size_t *scanned) {
    struct slice text = slice_first(buffer_slice(&connection->input), HEAD_SIZE_LIMIT);
    size_t size = http1_measure_head(text, scanned);
    if (!size)
        return text.length == HEAD_SIZE_LIMIT ? 502 : 0;
    struct http1_head head;
    const char *problem = http1_parse_reply(slice_first(text, size), true, &head);
    buffer_consume(&connection->input, size);
    return problem ? 502 : head.message.status;
}
