#include "proxy/common/http/connect.h"

void connect_write_request(const struct origin *origin, struct slice authorization, struct buffer *out) {
    AUTO_BUFFER struct buffer authority = {0};
    origin_append_authority(
        &(struct origin){.scheme = SCHEME_TCP, .port = origin->port, .host = origin->host}, &authority);
    const char *text = buffer_string(&authority);
    buffer_append_format(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", text, text);
    if (authorization.length)
        buffer_append_format(out, "Proxy-Authorization: %.*s\r\n", SLICE_ARGS(authorization));
    buffer_append(out, SLICE("\r\n"));
}
