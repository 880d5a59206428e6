#include "proxy/worker/tenant/destination.h"

#include "base/sandbox_network.h"
#include "proxy/worker/tenant/stand_ins.h"

bool destination_is_own(const struct host *host) {
    return host_is_local(host) || strcmp(host->name, SANDBOX_OWN_NAME) == 0 || host_is_below_localhost(host);
}

void destination_name(const struct tenant *tenant, const struct address *address, struct host *host) {
    if (address_equals(address, &sandbox_host_address))
        address = &loopback_v4;
    const char *name = tcp_hosts_name(matcher_tcp_hosts(tenant->profile->matcher), address);
    if (name ? host_parse(slice_of(name), host) != NULL : !stand_in_name(tenant->name, address, host))
        host_from_address(address, host);
}

struct verdict destination_judge_tcp(const struct tenant *tenant, struct origin *origin) {
    /* A client cannot know which spelling of localhost the rule uses, so each is tried. */
    static const char *const local_names[] = {"localhost", "127.0.0.1", "::1"};
    const struct matcher *matcher = tenant->profile->matcher;
    struct origin tcp = {SCHEME_TCP, origin->port, origin->host};
    struct verdict verdict = matcher_judge_tunnel(matcher, &tcp);
    for (size_t i = 0;
         i < COUNT_OF(local_names) && verdict.reason == REASON_NO_RULE && host_is_local(&origin->host); i++) {
        host_parse(slice_of(local_names[i]), &tcp.host);
        verdict = matcher_judge_tunnel(matcher, &tcp);
    }
    if (verdict.reason != REASON_NO_RULE)
        *origin = tcp;
    return verdict;
}

struct verdict destination_judge_web(const struct tenant *tenant, struct origin *origin) {
    const struct matcher *matcher = tenant->profile->matcher;
    origin->scheme = origin->port == 80 ? SCHEME_HTTPS : SCHEME_HTTP;
    struct verdict unlikely = matcher_judge_origin(matcher, origin);
    origin->scheme = origin->port == 80 ? SCHEME_HTTP : SCHEME_HTTPS;
    return unlikely.reason ? matcher_judge_origin(matcher, origin) : unlikely;
}
