/* The secret as a Basic password (RFC 7617). */
#include "proxy/common/http/basic.h"
#include "proxy/worker/auth/type.h"

static void apply(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing) {
    basic_append(outgoing->values, slice_of(auth->user), parts[PART_SECRET]);
    outgoing_add_field(outgoing, SLICE("Authorization"));
}

static void encode(const struct auth *auth, struct slice secret, struct buffer *out) {
    basic_append_pair(out, slice_of(auth->user), secret);
    while (slice_ends_with(buffer_slice(out), SLICE("=")))
        out->end--;
}

const struct auth_method basic_method = {.apply = apply, .encode = encode};
