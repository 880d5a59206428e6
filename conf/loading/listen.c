#include "conf/loading/listen.h"

#include "conf/loading/profile_names.h"
#include "conf/loading/values.h"

#include <net/if.h>

static const struct key tls_keys[] = {
    {"certificate", read_path, offsetof(struct listen_address, certificate)},
    {"key", read_path, offsetof(struct listen_address, key)},
    {0},
};

static bool read_tls(struct loader *loader, const struct node *node, void *slot) {
    const struct listen_address *listen = slot;
    return read_mapping(loader, node, "tls", tls_keys, slot) &&
           ((listen->certificate && listen->key) ||
            reject(loader, node, "tls needs `certificate` and `key`"));
}

static const struct key listen_keys[] = {
    {"address", read_endpoint, offsetof(struct listen_address, endpoint)},
    {"anonymous", read_boolean, offsetof(struct listen_address, is_anonymous)},
    {"profile", read_profile_name, offsetof(struct listen_address, profile)},
    {"tls", read_tls, 0, MAPPING_OF(tls_keys)},
    {"plaintext", read_boolean, offsetof(struct listen_address, is_plaintext)},
    {0},
};
const struct shape listen_shape = {SHAPE_LIST,
                                   .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, listen_keys}};

static bool read_listen_address(struct loader *loader, const struct node *node, void *unused) {
    struct listen_address listen = {0};
    if (!(node->kind == NODE_TEXT ? read_endpoint(loader, node, &listen.endpoint)
                                  : read_mapping(loader, node, "a listen entry", listen_keys, &listen)))
        return false;
    if (!listen.endpoint.port)
        return reject(loader, node, "a listen entry needs an address");
    if (listen.profile && !listen.is_anonymous)
        return reject(loader, node, "`profile` goes only with `anonymous: true`; a token has its own");
    if (listen.certificate && listen.is_plaintext)
        return reject(loader, node, "a listen entry has either `tls` or `plaintext`, not both");
    if (!address_is_loopback(&listen.endpoint.address) && !listen.is_plaintext && !listen.certificate)
        return reject(
            loader, node,
            "%s is not a loopback address, so tokens and requests would cross the network unencrypted; "
            "add `tls: {certificate: FILE, key: FILE}`, or `plaintext: true` to accept that",
            endpoint_format(&listen.endpoint).text);
    vector_push(loader->arena, &loader->policy->listen, listen);
    return true;
}

bool read_listen(struct loader *loader, const struct node *node, void *unused) {
    loader->policy->listen.count = 0;
    return read_each(loader, node, read_listen_address, NULL);
}

static bool read_netns(struct loader *loader, const struct node *node, void *slot) {
    return read_text(loader, node, slot) &&
           ((slice_is_word(slice_of(node->text), "-_") && strlen(node->text) <= NETWORK_NAME_LIMIT) ||
            reject(loader, node, "a network's name has at most %d letters, digits, - and _",
                   NETWORK_NAME_LIMIT));
}

static bool read_interface(struct loader *loader, const struct node *node, void *slot) {
    struct network *network = slot;
    if (network->name)
        return reject(loader, node, "a network has either `netns` or `interface`, not both");
    network->is_interface = true;
    if (!read_text(loader, node, &network->name))
        return false;
    if (!slice_is_word(slice_of(node->text), "-_.") || strlen(node->text) >= IF_NAMESIZE ||
        node->text[0] == '.')
        return reject(loader, node, "an interface's name has at most %d letters, digits, - _ and .",
                      IF_NAMESIZE - 1);
    return strcmp(node->text, "lo") != 0 ||
           reject(loader, node, "guarding lo would cut the host off from itself");
}

static const struct key network_keys[] = {
    {"netns", read_netns, offsetof(struct network, name)},
    {"interface", read_interface, 0},
    {"profile", read_profile_name, offsetof(struct network, profile)},
    {0},
};
const struct shape networks_shape = {SHAPE_LIST, .item = MAPPING_OF(network_keys)};

static bool read_network(struct loader *loader, const struct node *node, void *slot) {
    struct network network = {0};
    if (!read_mapping(loader, node, "a network", network_keys, &network))
        return false;
    if (!network.name)
        return reject(loader, node, "a network needs `netns: NAME` or `interface: NAME`");
    if (table_get(&loader->seen, slot, slice_of(network.name)))
        return reject(loader, node, "the network '%s' is listed twice", network.name);
    table_put(&loader->seen, slot, slice_of(network.name), slot);
    vector_push(loader->arena, (network_vector *)slot, network);
    return true;
}

bool read_networks(struct loader *loader, const struct node *node, void *slot) {
    ((network_vector *)slot)->count = 0;
    return read_each(loader, node, read_network, slot);
}
