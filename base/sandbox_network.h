/* The made-up addresses inside a sandbox, on which netpolicy and the proxy must agree.
 * All but one come from the benchmarking range (RFC 2544), which no real service uses. */
#pragma once

#include "base/address.h"

#define SANDBOX_PROXY_NAME "host-proxy"
#define SANDBOX_OWN_NAME "sandbox"

enum {
    SANDBOX_PROXY_PORT = 9090,
    DNS_PORT = 53,
    DNS_HEADER_SIZE = 12,
};

static const struct range sandbox_addresses = RANGE_V4(198, 18, 0, 0, 15);
static const struct address sandbox_proxy_address = ADDRESS_V4(198, 18, 0, 1);
static const struct address sandbox_own_address = ADDRESS_V4(198, 18, 0, 2);
/* Names for HTTP and TLS resolve to one of these; SNI or Host then says which was meant. Guards against SSRF
 * refuse the benchmarking range, so a host that can only be public gets an address that IANA lists as
 * globally reachable. It is in the anycast prefix for multicast relays, which speak UDP at .1; the rest is
 * reserved (RFC 7450, 4.1.5.2 and 7.1.1). */
static const struct address sandbox_web_address = ADDRESS_V4(198, 18, 0, 3);
static const struct address sandbox_public_web_address = ADDRESS_V4(192, 52, 193, 3);
/* Under --ask, names that no rule has get addresses of their own from the rest of that prefix. */
static const struct range sandbox_public_addresses = RANGE_V4(192, 52, 193, 0, 24);

static inline bool sandbox_is_web_address(const struct address *address) {
    return address_equals(address, &sandbox_web_address) ||
           address_equals(address, &sandbox_public_web_address);
}

/* Each tcp:// host gets its own address from this range, because a plain TCP connection does not name its
 * host. */
static const struct range sandbox_tcp_addresses = RANGE_V4(198, 19, 0, 0, 16);

/* A guest's own localhost never reaches us, so it uses this address for the host's, under a tcp://localhost
 * rule. */
static const struct address sandbox_host_address = ADDRESS_V4(198, 18, 0, 4);
/* What comes in by a guarded interface is sent on to one of these, where its listeners are. */
static const struct range guest_listener_addresses = RANGE_V4(198, 18, 128, 0, 17);
