/* The secret in a header, as a bearer token or after a prefix. */
#include "proxy/worker/auth/type.h"

static void apply(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing) {
    buffer_append(outgoing->values, auth->type == AUTH_BEARER ? SLICE("Bearer ") : slice_of(auth->prefix));
    buffer_append(outgoing->values, parts[PART_SECRET]);
    outgoing_add_field(outgoing, slice_of(auth->name));
}

static bool owns_field(const struct auth *auth, struct slice name) {
    return field_names_match(name, slice_of(auth->name));
}

static bool owns_parameter(const struct auth *auth, const struct query_item *item) {
    return (auth->form_field && query_item_is(item, slice_of(auth->form_field))) ||
           (owns_field(auth, SLICE("x-goog-api-key")) && query_item_is(item, SLICE("key")));
}

const struct auth_method header_method = {
    .apply = apply, .owns_field = owns_field, .owns_parameter = owns_parameter};
