/* Name look-ups with c-ares, following the system's hosts file and resolv.conf. */
#pragma once

#include "base/url.h"
#include "proxy/common/event/loop.h"

enum {
    LOOKUP_ADDRESS_LIMIT = 8
};

struct lookup {
    struct address
        addresses[LOOKUP_ADDRESS_LIMIT]; /* IPv4 and IPv6 in turn, so a dead family costs one try */
    size_t count;
    const char *problem; /* static; set if count is 0 */
    bool is_answered;    /* a name server has replied, if only with an error */
    struct query *query; /* private */
};

/* Call this once, before any thread starts, with the keeper's copies of the two files. */
void resolver_configure(int resolv_conf, int hosts);

/* Schedules `done` once the lookup is filled in. An address resolves to itself. */
void lookup_start(struct lookup *lookup, const struct host *host, struct task *done);
/* Asks only this server, for IPv4 addresses and with no search list. It uses the caller's UDP socket, which
 * must stay open meanwhile. */
void lookup_start_through(struct lookup *lookup, const struct host *host, const char *server, int socket,
                          struct task *done);
void lookup_cancel(struct lookup *lookup);
void resolver_free(void);
