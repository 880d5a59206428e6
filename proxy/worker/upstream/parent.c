#include "proxy/worker/upstream/parent.h"

#include "proxy/common/http/http1_head.h"

bool parent_excepts_address(const struct parent_settings *parent, const struct address *address) {
    vector_each (range, &parent->except_addresses)
        if (range_contains(range, address))
            return true;
    return address_is_loopback(address); /* the parent would take it for its own */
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
