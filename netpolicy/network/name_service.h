/* How programs in a sandbox's network look names up: at the proxy, with no search domains, and never
 * through a daemon of the host. Any server address would do, since the proxy answers on all. */
#pragma once

#define SANDBOX_HOSTS "127.0.0.1 localhost sandbox\n::1 localhost\n198.18.0.1 host-proxy\n"
#define SANDBOX_RESOLV_CONF "nameserver 198.18.0.1\n"
#define SANDBOX_NSSWITCH_CONF \
    "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\nprotocols: files\nservices: files\n"
