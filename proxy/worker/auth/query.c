/* The secret as a query parameter. */
#include "proxy/worker/auth/type.h"

static void apply(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing) {
    struct buffer *target = outgoing->target;
    size_t query_length = buffer_length(target) - outgoing->url->path.length;
    if (query_length != 1)
        buffer_append_byte(target, query_length ? '&' : '?');
    buffer_append(target, slice_of(auth->name));
    buffer_append_byte(target, '=');
    buffer_append_percent_encoded(target, parts[PART_SECRET], "-._~");
}

static bool owns_parameter(const struct auth *auth, const struct query_item *item) {
    return query_item_is(item, slice_of(auth->name));
}

const struct auth_method query_method = {.apply = apply, .owns_parameter = owns_parameter};
