#include "proxy/upstream/parent.h"

#include "proxy/auth/credentials.h"
#include "proxy/http/http1_head.h"
#include "proxy/worker/worker.h"

static bool is_named(const char *pattern, const struct host *host) {
    size_t length = strlen(pattern);
    size_t skipped = pattern[0] == '.' && host->length > length ? host->length - length : 0;
    return strcmp(host->name + skipped, pattern) == 0;
}

const struct parent_settings *parent_for(const struct origin *origin) {
    const struct parent_settings *parent = worker_policy()->upstream.parent;
    if (!parent)
        return NULL;
    vector_each (pattern, &parent->except_names)
        if (is_named(*pattern, &origin->host))
            return NULL;
    return parent;
}

bool parent_excepts_address(const struct parent_settings *parent, const struct address *address) {
    vector_each (range, &parent->except_addresses)
        if (range_contains(range, address))
            return true;
    return address_is_loopback(address); /* the parent would take it for its own */
}

bool parent_ask_for_tunnel(const struct parent_settings *parent, const struct origin *origin,
                           struct connection *connection) {
    const struct credential_value *value = parent->credential ? credential_value(parent->credential) : NULL;
    if (parent->credential && !value)
        return false;
    AUTO_BUFFER struct buffer authority = {0};
    origin_append_authority(&(struct origin){SCHEME_TCP, origin->port, origin->host}, &authority);
    struct buffer *out = connection_output(connection);
    const char *text = buffer_string(&authority);
    buffer_append_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", text, text);
    if (value)
        buffer_append_format(out, "Proxy-Authorization: %.*s\r\n", SLICE_ARGS(buffer_slice(&value->text)));
    buffer_append(out, SLICE("\r\n"));
    return true;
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
