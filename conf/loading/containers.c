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
    if (node->kind == NODE_TEXT && strchr(node->text, ':'))
        return reject(loader, node,
                      "give only the container's own port, which is the last in HOST:CONTAINER");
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

static bool is_namespace_pattern(struct slice pattern) {
    struct slice name = slice_first(pattern, pattern.length - slice_ends_with(pattern, SLICE("*")));
    for (size_t i = 0; i < name.length; i++)
        if (name.data[i] != ascii_lower(name.data[i]))
            return false;
    return !name.length || (slice_is_word(name, "-") && name.length <= NAMESPACE_LIMIT);
}

static bool read_namespace(struct loader *loader, const struct node *node, void *profile) {
    struct table *bound = &loader->policy->profiles_by_namespace;
    if (!expect_text(loader, node))
        return false;
    if (!is_namespace_pattern(slice_of(node->text)))
        return reject(loader, node,
                      "'%s' is no namespace's name: use at most %d lower-case letters, digits and -, "
                      "and a * only at the end",
                      node->text, NAMESPACE_LIMIT);
    if (table_add(bound, NULL, slice_of(node->text), profile))
        return true;
    const struct profile *first = table_get(bound, NULL, slice_of(node->text));
    return reject(loader, node, "the namespace '%s' is bound twice; %s%s has it already", node->text,
                  first->name[0] ? "the profile " : "the top level", first->name);
}

bool read_namespaces(struct loader *loader, const struct node *node, void *slot) {
    return !profile_is_written(slot) || read_each(loader, node, read_namespace, slot);
}
