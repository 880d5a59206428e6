#include "conf/loading/upstream.h"

#include "conf/loading/auth.h"
#include "conf/loading/secret_names.h"
#include "conf/loading/values.h"

static const char *const resolvers[] = {"local", "parent", NULL};

struct written_parent {
    struct parent_settings settings;
    struct secret *secret;
    struct auth auth;
};

static bool read_parent_url(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    if (strchr(node->text, '@'))
        return reject(loader, node,
                      "a policy holds no password; write `proxy: {url: URL, user: NAME, secret: NAME}`");
    const char *text =
        arena_format(&loader->scratch, "%s%s", strstr(node->text, "://") ? "" : "http://", node->text);
    struct url url;
    const char *problem = url_parse(slice_of(text), &url);
    if (problem || url.path.length > 1 || url.query.length)
        return reject(loader, node, "%s", problem ? problem : "a proxy's URL has no path or query");
    *(struct origin *)slot = url.origin;
    return true;
}

static bool add_exception(struct loader *loader, const struct node *node, struct slice text,
                          struct parent_settings *parent) {
    struct range range;
    if (!range_parse(text, &range)) {
        vector_push(loader->arena, &parent->except_addresses, range);
        return true;
    }
    struct slice name = text;
    bool is_below = slice_take_prefix(&name, SLICE("*.")) || slice_take_prefix(&name, SLICE("."));
    struct host host;
    if (host_parse(name, &host) || host.is_address)
        return reject(loader, node, "'%.*s' is not a host, *.domain or range of addresses", SLICE_ARGS(text));
    vector_push(loader->arena, &parent->except_names,
                arena_format(loader->arena, "%s%s", is_below ? "." : "", host.name));
    return true;
}

/* An item may list several with commas, so that the value of no_proxy can be pasted. */
static bool read_exception(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    for (struct slice rest = slice_of(node->text); rest.length;)
        if (!add_exception(loader, node, slice_trim(slice_take_until(&rest, ',')), slot))
            return false;
    return true;
}

static bool read_exceptions(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_exception, slot);
}

static const struct key parent_keys[] = {
    {"url", read_parent_url, offsetof(struct written_parent, settings.origin)},
    {"user", read_text, offsetof(struct written_parent, auth.user)},
    {"secret", read_secret_name, offsetof(struct written_parent, secret)},
    {"except", read_exceptions, offsetof(struct written_parent, settings), &texts_shape},
    {0},
};

static bool read_parent(struct loader *loader, const struct node *node, void *slot) {
    struct written_parent *written = arena_new(loader->arena, sizeof *written);
    written->auth = (struct auth){.type = AUTH_BASIC, .name = "Proxy-Authorization"};
    if (!(node->kind == NODE_TEXT ? read_parent_url(loader, node, &written->settings.origin)
                                  : read_mapping(loader, node, "proxy", parent_keys, written)))
        return false;
    if (!written->settings.origin.port)
        return reject(loader, node, "the proxy needs a `url`");
    if (!written->secret != !written->auth.user)
        return reject(loader, node, "`user` and `secret` go together; the secret is the password");
    if (written->auth.user && strchr(written->auth.user, ':'))
        return reject(loader, node, "a Basic user name may not have a colon");
    if (written->secret)
        written->settings.credential = credential_intern(loader, written->secret, &written->auth);
    *(const struct parent_settings **)slot = &written->settings;
    return true;
}

static bool read_resolve(struct loader *loader, const struct node *node, void *slot) {
    struct upstream_settings *upstream = slot;
    size_t index = 0;
    if (!read_choice(loader, node, resolvers, &index))
        return false;
    upstream->parent_resolves = index == 1;
    return !upstream->parent_resolves || upstream->parent ||
           reject(loader, node, "`resolve: parent` needs a `proxy`");
}

static const struct key upstream_keys[] = {
    {"ca", read_path, offsetof(struct upstream_settings, ca)},
    {"proxy", read_parent, offsetof(struct upstream_settings, parent),
     &(const struct shape){SHAPE_TEXT_OR_MAPPING, parent_keys}},
    {"resolve", read_resolve, 0, ONE_OF(resolvers)},
    {0},
};
const struct shape upstream_shape = {SHAPE_MAPPING, upstream_keys};

bool read_upstream(struct loader *loader, const struct node *node, void *slot) {
    return read_mapping(loader, node, "upstream", upstream_keys, slot);
}
