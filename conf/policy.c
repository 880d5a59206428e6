/* The top level of the policy, and its small sections. */
#include "conf/policy.h"

#include "base/sandbox_network.h"
#include "base/url.h"
#include "conf/loader.h"
#include "conf/locations.h"
#include "conf/matcher.h"

#include <net/if.h>
#include <stdlib.h>

bool variable_name_is_valid(struct slice name) {
    return slice_is_word(name, "_") && !ascii_is_digit(name.data[0]);
}

static bool read_vault_address(struct loader *loader, const struct node *node, void *slot) {
    if (!read_text(loader, node, slot))
        return false;
    struct url url;
    const char *problem = url_parse(slice_of(node->text), &url);
    return !problem || reject(loader, node, "%s", problem);
}

static bool read_vault(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"address", read_vault_address, offsetof(struct vault_settings, address)},
        {"token_file", read_path, offsetof(struct vault_settings, token_file)},
        {"namespace", read_text, offsetof(struct vault_settings, namespace)},
        {"ca", read_path, offsetof(struct vault_settings, ca)},
        {0},
    };
    return read_mapping(loader, node, "vault", keys, slot);
}

static bool read_endpoint(struct loader *loader, const struct node *node, void *slot) {
    struct endpoint *endpoint = slot;
    struct host host;
    if (!expect_text(loader, node))
        return false;
    if (authority_parse(slice_of(node->text), &host, &endpoint->port) || !endpoint->port ||
        (!host.is_address && strcmp(host.name, "localhost") != 0))
        return reject(loader, node, "'%s' is not an address and port such as 127.0.0.1:9090", node->text);
    endpoint->address = host.is_address ? host.address : loopback_v4;
    return true;
}

static bool read_listen_address(struct loader *loader, const struct node *node, void *unused) {
    static const struct key keys[] = {
        {"address", read_endpoint, offsetof(struct listen_address, endpoint)},
        {"anonymous", read_boolean, offsetof(struct listen_address, is_anonymous)},
        {"plaintext", read_boolean, offsetof(struct listen_address, is_plaintext)},
        {0},
    };
    struct listen_address listen = {0};
    if (!(node->kind == NODE_TEXT ? read_endpoint(loader, node, &listen.endpoint)
                                  : read_mapping(loader, node, "a listen entry", keys, &listen)))
        return false;
    if (!listen.endpoint.port)
        return reject(loader, node, "a listen entry needs an address");
    if (!address_is_loopback(&listen.endpoint.address) && !listen.is_plaintext)
        return reject(loader, node,
                      "%s is not a loopback address, so tokens and requests would cross the network "
                      "unencrypted; add `plaintext: true` to accept that",
                      endpoint_format(&listen.endpoint).text);
    vector_push(loader->arena, &loader->policy->listen, listen);
    return true;
}

static bool read_listen(struct loader *loader, const struct node *node, void *unused) {
    loader->policy->listen.count = 0;
    return read_each(loader, node, read_listen_address, NULL);
}

const struct network *network_find(const network_vector *networks, struct slice name) {
    vector_each (network, networks)
        if (slice_equals(name, slice_of(network->name)))
            return network;
    return NULL;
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

static bool read_network(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"netns", read_netns, offsetof(struct network, name)},
        {"interface", read_interface, 0},
        {0},
    };
    struct network network = {0};
    if (!read_mapping(loader, node, "a network", keys, &network))
        return false;
    if (!network.name)
        return reject(loader, node, "a network needs `netns: NAME` or `interface: NAME`");
    if (table_get(&loader->seen, slot, slice_of(network.name)))
        return reject(loader, node, "the network '%s' is listed twice", network.name);
    table_put(&loader->seen, slot, slice_of(network.name), slot);
    vector_push(loader->arena, (network_vector *)slot, network);
    return true;
}

static bool read_networks(struct loader *loader, const struct node *node, void *slot) {
    ((network_vector *)slot)->count = 0;
    return read_each(loader, node, read_network, slot);
}

static bool read_workers(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, WORKER_LIMIT, slot);
}

static const struct key policy_keys[] = {
    {"secrets", read_secrets, 0},
    {"allow", read_allow_rules, 0},
    {"deny", read_deny_rules, 0},
    {"sandbox", read_sandbox, offsetof(struct policy, sandbox)},
    {"vault", read_vault, offsetof(struct policy, vault)},
    {"upstream", read_upstream, offsetof(struct policy, upstream)},
    {"audit", read_path, offsetof(struct policy, audit)},
    {"listen", read_listen, 0},
    {"control", read_path, offsetof(struct policy, control)},
    {"state", read_path, offsetof(struct policy, state)},
    {"workers", read_workers, offsetof(struct policy, workers)},
    {"networks", read_networks, offsetof(struct policy, networks)},
    {0},
};

static struct policy *policy_with_defaults(void) {
    struct policy *policy = memory_new(sizeof *policy);
    struct arena *arena = &policy->arena;
    policy->matcher = matcher_new();
    vector_push(arena, &policy->listen, ((struct listen_address){{loopback_v4, SANDBOX_PROXY_PORT}}));
    vector_push(arena, &policy->networks, (struct network){"sandbox"});
    return policy;
}

struct policy *policy_load(const struct policy_source *source, struct error *error) {
    struct policy *policy = policy_with_defaults();
    struct loader loader = {.policy = policy, .arena = &policy->arena, .source = source, .error = error};
    const char *name = source->name ? arena_format(loader.arena, "%s", source->name) : "policy";
    policy->path = source->path ? arena_format(loader.arena, "%s", source->path) : NULL;

    const struct node *root = document_parse(&loader.scratch, name, source->text, error);
    bool is_loaded =
        root && read_mapping(&loader, root, "the policy", policy_keys, policy) && read_flag_rules(&loader);
    if (is_loaded)
        presets_finish(&loader);
    table_free(&loader.secrets_by_name);
    table_free(&loader.seen);
    arena_free(&loader.scratch);
    if (is_loaded)
        return policy;
    policy_free(policy);
    return NULL;
}

void policy_add_default_paths(struct policy *policy) {
    struct locations defaults = location_defaults(&policy->arena);
    policy->audit = policy->audit ? policy->audit : defaults.audit;
    policy->control = policy->control ? policy->control : defaults.control;
    policy->state = policy->state ? policy->state : defaults.state;
}

struct policy *policy_open(const char *path, bool is_required, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source = {0};
    struct policy *policy =
        policy_source_read(&arena, path, is_required, &source, error) ? policy_load(&source, error) : NULL;
    if (policy)
        policy_add_default_paths(policy);
    return policy;
}

void policy_free(struct policy *policy) {
    if (!policy)
        return;
    matcher_free(policy->matcher);
    arena_free(&policy->arena);
    free(policy);
}

void policy_cleanup(struct policy **policy) {
    policy_free(*policy);
}

bool policy_require_path(const char *path, const char *key, struct error *error) {
    return path || fail(error, "HOME is not set, so there is no default for `%s`; set either", key);
}
