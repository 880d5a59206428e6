#include "conf/loading/containers.h"

#include "base/sandbox_network.h"
#include "conf/loading/values.h"
#include "conf/model/rule.h"

#include <stddef.h>

struct written_inbound {
    unsigned port;
    range_vector sources;
};

static bool read_port(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, UINT16_MAX, slot) &&
           (*(unsigned *)slot != DNS_PORT || reject(loader, node, "in a container, port 53 is the proxy's"));
}

static bool read_sources(struct loader *loader, const struct node *node, void *slot) {
    return read_ranges(loader, node, slot) &&
           (((range_vector *)slot)->count ||
            reject(loader, node, "`from` names no address; leave it out to admit every address"));
}

static const struct key inbound_keys[] = {
    {"port", read_port, offsetof(struct written_inbound, port)},
    {"from", read_sources, offsetof(struct written_inbound, sources), &texts_shape},
    {0},
};

const struct shape inbound_shape = {SHAPE_LIST,
                                    .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, inbound_keys}};

static bool read_inbound_entry(struct loader *loader, const struct node *node, void *slot) {
    inbound_vector *all = slot;
    struct written_inbound written = {0};
    if (!(node->kind == NODE_TEXT ? read_port(loader, node, &written.port)
                                  : read_mapping(loader, node, "an inbound entry", inbound_keys, &written)))
        return false;
    if (!written.port)
        return reject(loader, node, "an inbound entry needs a `port`");
    if (!written.sources.count)
        vector_push(loader->arena, all, ((struct inbound){(uint16_t)written.port}));
    vector_each (source, &written.sources)
        vector_push(loader->arena, all, ((struct inbound){(uint16_t)written.port, true, *source}));
    return all->count <= INBOUND_LIMIT ||
           reject(loader, node, "`inbound` has at most %d pairs of a port and a source", INBOUND_LIMIT);
}

bool read_inbound(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_inbound_entry, slot);
}
