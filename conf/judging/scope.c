#include "conf/judging/scope.h"

#include "base/sandbox_network.h"
#include "conf/judging/guard.h"

bool scope_may_be_asked(const struct origin *origin) {
    static const struct rule plain;
    const struct host *host = &origin->host;
    if (host->is_address)
        return !guard_judge(&plain, origin->scheme, &host->address, false) &&
               !range_contains(&sandbox_public_addresses, &host->address);
    return !guard_judge_unresolved(&plain, origin) && !host_is_local(host) &&
           !host_is_below_localhost(host) && strcmp(host->name, SANDBOX_OWN_NAME) != 0 &&
           strcmp(host->name, SANDBOX_PROXY_NAME) != 0;
}

void scope_append_origin(const struct url *url, struct buffer *out) {
    buffer_append(out, SLICE(SCOPE_ANY_METHOD " "));
    origin_append(&url->origin, out);
}

void scope_append_request(struct slice method, const struct url *url, struct buffer *out) {
    buffer_append_format(out, "%.*s ", SLICE_ARGS(method));
    origin_append(&url->origin, out);
    buffer_append_percent_encoded(out, url->path, URL_PUNCTUATION);
}
