#include "conf/judging/guard.h"

#include "base/address_class.h"

static bool is_listed(const struct rule *rule, const struct address *address) {
    struct address inner = address_unwrap(address);
    vector_each (range, &rule->addresses)
        if (range_contains(range, &inner) || (range->bits == 128 && range_contains(range, address)))
            return true;
    return false;
}

enum reason guard_judge(const struct rule *rule, enum scheme scheme, const struct address *address,
                        bool is_own) {
    enum address_class class = address_classify(address);
    if (class == ADDRESS_METADATA)
        return REASON_METADATA_ADDRESS;
    if (is_listed(rule, address))
        return REASON_NONE;
    if (class == ADDRESS_NON_PUBLIC || is_own)
        return REASON_NON_PUBLIC_ADDRESS;
    return scheme == SCHEME_HTTP && rule->credential ? REASON_PLAINTEXT_SECRET : REASON_NONE;
}

/* Dialling the unspecified address reaches loopback, and listening on it takes every address. */
static bool reaches(const struct endpoint *own, const struct endpoint *listener) {
    return listener->port == own->port &&
           (address_equals(&listener->address, &own->address) || address_is_unspecified(&listener->address) ||
            address_is_unspecified(&own->address));
}

bool guard_is_listener(const struct policy *policy, const struct endpoint *own) {
    vector_each (listen, &policy->listen)
        if (reaches(own, &listen->endpoint))
            return true;
    return reaches(own, &policy->metrics);
}

enum reason guard_judge_unresolved(const struct rule *rule, const struct origin *origin) {
    const char *name = origin->host.name;
    if (strcmp(name, "metadata.google.internal") == 0 || strcmp(name, "metadata") == 0)
        return REASON_METADATA_ADDRESS;
    return origin->scheme == SCHEME_HTTP && rule->credential ? REASON_PLAINTEXT_SECRET : REASON_NONE;
}
