/* The secret as a Basic password (RFC 7617). */
#include "proxy/auth/type.h"

#include <openssl/evp.h>

static void append_pair(struct buffer *out, struct slice user, struct slice password) {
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
    append_pair(out, user, password);
}

static void apply(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing) {
    basic_append(outgoing->values, slice_of(auth->user), parts[PART_SECRET]);
    outgoing_add_field(outgoing, SLICE("Authorization"));
}

static void encode(const struct auth *auth, struct slice secret, struct buffer *out) {
    append_pair(out, slice_of(auth->user), secret);
    while (slice_ends_with(buffer_slice(out), SLICE("=")))
        out->end--;
}

const struct auth_method basic_method = {apply, .encode = encode};
