#include "proxy/common/http/basic.h"

void basic_append_pair(struct buffer *out, struct slice user, struct slice password) {
    AUTO_BUFFER struct buffer pair = {.is_secret = true};
    buffer_append(&pair, user);
    buffer_append_byte(&pair, ':');
    buffer_append(&pair, password);
    buffer_append_base64(out, buffer_slice(&pair));
}

void basic_append(struct buffer *out, struct slice user, struct slice password) {
    buffer_append(out, SLICE("Basic "));
    basic_append_pair(out, user, password);
}
