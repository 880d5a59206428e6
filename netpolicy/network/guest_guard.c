#include "netpolicy/network/guest_guard.h"

#include "base/file.h"
#include "base/sandbox_network.h"
#include "base/system.h"
#include "netpolicy/network/links.h"
#include "netpolicy/network/nftables.h"

#include <unistd.h>

enum {
    LISTENER_PORT = 9
}; /* once for a service that discards, and long unused */

struct endpoint guest_guard_place(const char *interface) {
    struct endpoint place = {guest_listener_addresses.base, LISTENER_PORT};
    uint16_t number = slice_stable_hash(slice_of(interface));
    place.address.bytes[14] |= (uint8_t)(number >> 8);
    place.address.bytes[15] = (uint8_t)number;
    return place;
}

bool guest_guard_install(int nftables, const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct endpoint place = guest_guard_place(interface);
    struct ruleset rules = ruleset_for_interface(&arena, interface, &place);
    return nftables_install(nftables, &rules, error) &&
           (links_divert(interface, &place.address, true) ||
            fail(error, "cannot add the routing rules for %s: %m", interface));
}

static bool is_on(const char *path) {
    AUTO_BUFFER struct buffer value = {0};
    struct error ignored;
    return file_read(path, 64, &value, &ignored) && buffer_string(&value)[0] == '1';
}

/* A kernel that cannot name a bridge in a rule may still show our other table the IP packets that cross one.
 */
bool guest_guard_separate(int nftables, const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct ruleset rules = ruleset_for_bridge(&arena, interface);
    return nftables_install(nftables, &rules, error) ||
           (is_on("/proc/sys/net/bridge/bridge-nf-call-iptables") &&
            is_on("/proc/sys/net/bridge/bridge-nf-call-ip6tables")) ||
           fail(error,
                "cannot keep the guests on %s from each other: the kernel needs the module nft_meta_bridge, "
                "or br_netfilter",
                interface);
}

bool guest_guard_listen(const char *interface, struct listeners *listeners, struct error *error) {
    return listeners_open(listeners, guest_guard_place(interface), error);
}

bool guest_guard_remove(const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nftables = nftables_open(error);
    struct endpoint place = guest_guard_place(interface);
    struct ruleset rules = ruleset_for_interface(&arena, interface, &place);
    struct ruleset bridge_rules = ruleset_for_bridge(&arena, interface);
    return nftables >= 0 && nftables_remove(nftables, &rules, error) &&
           nftables_remove(nftables, &bridge_rules, error) &&
           (links_divert(interface, &place.address, false) ||
            fail(error, "cannot remove the routing rules for %s: %m", interface));
}
