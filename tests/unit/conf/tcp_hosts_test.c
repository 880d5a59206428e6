#include "base/sandbox_network.h"
#include "conf/judging/tcp_hosts.h"
#include "tests/unit/support.h"

static struct host numbered_host(size_t number) {
    AUTO_FREE char *name = memory_format("host-%zu.test", number);
    struct host host;
    host_parse(slice_of(name), &host);
    return host;
}

Test(tcp_hosts, an_address_follows_from_the_name) {
    struct tcp_hosts hosts = {0};
    struct host host;
    struct host other = numbered_host(0);
    host_parse(SLICE("git.example.test"), &host);
    cr_assert_null(tcp_hosts_address(&hosts, &host));
    cr_assert(tcp_hosts_add(&hosts, &other) && tcp_hosts_add(&hosts, &host) && tcp_hosts_add(&hosts, &host));
    cr_assert_eq(hosts.count, 2);
    struct address_text address = address_format(tcp_hosts_address(&hosts, &host));
    cr_assert_str_eq(address.text, "198.19.195.67");
    cr_assert_null(tcp_hosts_name(&hosts, &sandbox_web_address));
    tcp_hosts_free(&hosts);
}

/* With this many hosts most addresses are taken, so many names collide. */
Test(tcp_hosts, up_to_the_limit_each_host_has_an_address_of_its_own) {
    struct tcp_hosts hosts = {0};
    for (size_t number = 0; number <= TCP_HOST_LIMIT; number++) {
        struct host host = numbered_host(number);
        if (tcp_hosts_add(&hosts, &host) != (number < TCP_HOST_LIMIT))
            cr_assert_fail("%s", host.name);
    }
    for (size_t number = 0; number < TCP_HOST_LIMIT; number++) {
        struct host host = numbered_host(number);
        const struct address *address = tcp_hosts_address(&hosts, &host);
        if (!tcp_hosts_add(&hosts, &host) || !range_contains(&sandbox_tcp_addresses, address) ||
            strcmp(tcp_hosts_name(&hosts, address), host.name) != 0)
            cr_assert_fail("%s", host.name);
    }
    tcp_hosts_free(&hosts);
}
