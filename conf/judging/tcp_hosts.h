/* The made-up address of each host that has a tcp:// rule. The address is derived from the name, so a client
 * that remembers it reaches the same host after the proxy restarts. */
#pragma once

#include "base/table.h"
#include "base/url.h"

enum {
    TCP_HOST_LIMIT = 50000
};

/* A zeroed struct is empty. */
struct tcp_hosts {
    struct table table;
    struct arena arena;
    size_t count;
};

/* False if there are too many. */
bool tcp_hosts_add(struct tcp_hosts *hosts, const struct host *host);
/* Both return NULL if there is none. */
const struct address *tcp_hosts_address(const struct tcp_hosts *hosts, const struct host *host);
const char *tcp_hosts_name(const struct tcp_hosts *hosts, const struct address *address);
void tcp_hosts_free(struct tcp_hosts *hosts);
