/* The connections that may come into a container. */
#pragma once

#include "base/address.h"

/* Each is a rule of the firewall, and all must fit in one message to the kernel. */
enum {
    INBOUND_LIMIT = 128
};

struct inbound {
    uint16_t port; /* of TCP */
    bool has_source;
    struct range source;
};

typedef VECTOR(struct inbound) inbound_vector;

/* As one text, for a control message or an argument. An entry that cannot be read admits nobody. */
const char *inbound_format(struct arena *arena, const inbound_vector *all);
inbound_vector inbound_parse(struct arena *arena, struct slice text);
