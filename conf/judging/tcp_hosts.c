#include "conf/judging/tcp_hosts.h"

#include "base/sandbox_network.h"

/* The table's two scopes. */
static const char by_name;
static const char by_address;

bool tcp_hosts_add(struct tcp_hosts *hosts, const struct host *host) {
    if (tcp_hosts_address(hosts, host))
        return true;
    if (hosts->count == TCP_HOST_LIMIT)
        return false;
    hosts->count++;
    struct address *address = arena_new(&hosts->arena, sizeof *address);
    *address = sandbox_tcp_addresses.base;
    uint16_t number = slice_stable_hash(host_name(host));
    do {
        address->bytes[14] = (uint8_t)(number >> 8);
        address->bytes[15] = (uint8_t)number++;
    } while (tcp_hosts_name(hosts, address));
    table_put(&hosts->table, &by_name, host_name(host), address);
    table_put(&hosts->table, &by_address, address_wire_bytes(address),
              arena_copy(&hosts->arena, host->name, host->length));
    return true;
}

const struct address *tcp_hosts_address(const struct tcp_hosts *hosts, const struct host *host) {
    return table_get(&hosts->table, &by_name, host_name(host));
}

const char *tcp_hosts_name(const struct tcp_hosts *hosts, const struct address *address) {
    return table_get(&hosts->table, &by_address, address_wire_bytes(address));
}

void tcp_hosts_free(struct tcp_hosts *hosts) {
    table_free(&hosts->table);
    arena_free(&hosts->arena);
}
