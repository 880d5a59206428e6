/* The connections that may come into a container. */
#pragma once

#include "base/address.h"

enum {
    INBOUND_LIMIT = 256
}; /* each is a rule of the firewall, and all must fit in one message to the kernel */

struct inbound {
    uint16_t port; /* of TCP */
    bool has_source;
    struct range source;
};

typedef VECTOR(struct inbound) inbound_vector;

/* As "PORT" or "PORT RANGE", for our own processes. */
const char *inbound_format(struct arena *arena, const struct inbound *inbound);
bool inbound_parse(struct slice text, struct inbound *inbound);
