#include "proxy/common/http/basic.h"

#include <openssl/evp.h>

void basic_append_pair(struct buffer *out, struct slice user, struct slice password) {
    AUTO_BUFFER struct buffer pair = {.is_secret = true};
    buffer_append(&pair, user);
    buffer_append_byte(&pair, ':');
    buffer_append(&pair, password);
    struct slice plain = buffer_slice(&pair);
    unsigned char *room = (unsigned char *)buffer_reserve(out, EVP_ENCODE_LENGTH(plain.length));
    buffer_commit(out, (size_t)EVP_EncodeBlock(room, (const unsigned char *)plain.data, (int)plain.length));
}

void basic_append(struct buffer *out, struct slice user, struct slice password) {
    buffer_append(out, SLICE("Basic "));
    basic_append_pair(out, user, password);
}
