#include "netpolicy/network/guest_guard.h"

#include "base/file.h"
#include "base/sandbox_network.h"
#include "base/system.h"
#include "netpolicy/network/links.h"
#include "netpolicy/network/nftables.h"

#include <net/if.h>
#include <poll.h>
#include <unistd.h>

enum {
    LISTENER_PORT = 9, /* the port of the discard service, which is long out of use */
    RELEASE_PATIENCE_MS = 5 * SECONDS,
    RELEASE_RETRY_MS = 10,
};

struct endpoint guest_guard_place(const char *interface) {
    struct endpoint place = {guest_listener_addresses.base, LISTENER_PORT};
    uint16_t number = slice_stable_hash(slice_of(interface));
    place.address.bytes[14] |= (uint8_t)(number >> 8);
    place.address.bytes[15] = (uint8_t)number;
    return place;
}

static struct ruleset main_rules(struct arena *arena, const char *interface) {
    struct endpoint place = guest_guard_place(interface);
    return ruleset_for_interface(arena, interface, &place);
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

/* Packets from a bridge's port arrive under the name of the bridge, so rules for the port's own name would
 * match none. */
static bool is_no_port(const char *interface, struct error *error) {
    struct link link;
    char master[IF_NAMESIZE];
    return !links_describe(interface, &link) || !if_indextoname(link.master, master) ||
           fail(error, "%s is a port of %s; guard that instead", interface, master);
}

/* Only a bridge lets guests reach each other, but an interface that does not exist yet may turn out to be
 * one. With br_netfilter, our main table sees the IP packets that cross a bridge. */
static bool is_separate_without_bridge_rules(const char *interface) {
    struct link link;
    return (links_describe(interface, &link) && !link.is_bridge) ||
           (is_on("/proc/sys/net/bridge/bridge-nf-call-iptables") &&
            is_on("/proc/sys/net/bridge/bridge-nf-call-ip6tables"));
}

static bool install_bridge_rules(int nftables, const struct ruleset *rules, struct error *error) {
    return nftables_install(nftables, rules, error) || is_separate_without_bridge_rules(rules->interface) ||
           fail(error,
                "cannot keep the guests on %s from each other: the kernel needs the module nft_meta_bridge, "
                "or br_netfilter with net.bridge.bridge-nf-call-iptables and -ip6tables on; a tap needs "
                "neither, once it exists",
                rules->interface);
}

bool guest_guard_separate(int nftables, const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct ruleset rules = ruleset_for_bridge(&arena, interface);
    return is_no_port(interface, error) && install_bridge_rules(nftables, &rules, error);
}

/* The kernel releases a dead holder's tables a moment after it releases the holder's lock. */
static bool await_release(int nftables, const struct ruleset *held, struct error *error) {
    for (uint64_t deadline = clock_now() + RELEASE_PATIENCE_MS; nftables_is_owned(nftables, held);) {
        if (clock_now() > deadline)
            return fail(error, "another process owns the nftables table %s", held->table);
        poll(NULL, 0, RELEASE_RETRY_MS);
    }
    return true;
}

int guest_guard_hold(const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nftables = nftables_open(error);
    struct ruleset rules = ruleset_held(&arena, main_rules(&arena, interface));
    struct ruleset bridge_rules = ruleset_held(&arena, ruleset_for_bridge(&arena, interface));
    bool is_held = nftables >= 0 && await_release(nftables, &rules, error) &&
                   nftables_install(nftables, &rules, error) &&
                   install_bridge_rules(nftables, &bridge_rules, error);
    return is_held ? descriptor_take(&nftables) : -1;
}

uint16_t guest_guard_fingerprint(const char *interface) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct ruleset rules = main_rules(&arena, interface);
    struct ruleset bridge_rules = ruleset_for_bridge(&arena, interface);
    ruleset_format(&rules, &text);
    ruleset_format(&bridge_rules, &text);
    return slice_stable_hash(buffer_slice(&text));
}

static bool is_complete(int nftables, struct ruleset rules) {
    struct nftables_state state;
    struct error ignored; /* what cannot be read does not count */
    return nftables_read(nftables, &rules, &state, &ignored) && state.rule_count == rules.rules.count;
}

bool guest_guard_check(const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nftables = nftables_open(error);
    struct ruleset held = ruleset_held(&arena, main_rules(&arena, interface));
    struct ruleset bridge_rules = ruleset_for_bridge(&arena, interface);
    if (nftables < 0 || !is_no_port(interface, error))
        return false;
    if (!is_complete(nftables, bridge_rules) && !is_complete(nftables, ruleset_held(&arena, bridge_rules)) &&
        !is_separate_without_bridge_rules(interface))
        return fail(error, "its guests can reach each other; run `netpolicy apply`");
    if (!links_is_diverted(interface))
        return fail(error, "its routing rules are gone; run `netpolicy apply`");
    return nftables_is_owned(nftables, &held) ||
           fail(error, "no process holds its rules, so a flush would remove them; run `netpolicy apply`");
}

bool guest_guard_listen(const char *interface, struct listeners *listeners, struct error *error) {
    return listeners_open(listeners, guest_guard_place(interface), error);
}

bool guest_guard_remove(const char *interface, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int nftables = nftables_open(error);
    struct endpoint place = guest_guard_place(interface);
    const struct ruleset sets[] = {main_rules(&arena, interface), ruleset_for_bridge(&arena, interface)};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        struct ruleset held = ruleset_held(&arena, sets[i]);
        if (nftables < 0 || !await_release(nftables, &held, error) ||
            !nftables_remove(nftables, &held, error) || !nftables_remove(nftables, &sets[i], error))
            return false;
    }
    return links_divert(interface, &place.address, false) ||
           fail(error, "cannot remove the routing rules for %s: %m", interface);
}
