/* An MCP server at a URL. The proxy allows that URL, and adds the token that the settings had for it. */
#include "base/url.h"
#include "netpolicy/agent/server.h"

struct token {
    const char *text; /* NULL if the server takes none */
    struct value *auth;
};

static struct expansion expand(struct server *server, struct value *value) {
    struct expansion expansion = server_expand(server, value->text);
    if (expansion.missing && !server->problem)
        server->problem = arena_format(server->arena, "%s has no value", expansion.missing);
    value->text = expansion.text;
    return expansion;
}

static void take_token(struct server *server, struct token *token, struct slice text, const char *type,
                       const char *name) {
    if (token->text && !server->problem)
        server->problem = "it takes several credentials, and a rule adds one";
    token->text = arena_copy(server->arena, text.data, text.length);
    token->auth = value_new(server->arena, VALUE_MAP, NULL);
    value_put_text(server->arena, token->auth, "type", type);
    if (name)
        value_put_text(server->arena, token->auth, "name", name);
    credentials_learn(&server->import->credentials, token->text);
}

static void take_from_header(struct server *server, struct value *header, struct token *token) {
    struct expansion value = expand(server, header);
    if (!server_is_credential(server, header->key, &value))
        return;
    struct slice text = slice_trim(slice_of(value.text));
    bool has_scheme = slice_has(text, ' ') && strcasecmp(header->key, "Authorization") == 0;
    const char *scheme = arena_copy(server->arena, text.data, has_scheme ? strcspn(text.data, " ") + 1 : 0);
    text = slice_skip(text, strlen(scheme));
    bool is_bearer = strcasecmp(scheme, "Bearer ") == 0;
    take_token(server, token, text, is_bearer ? "bearer" : "header", is_bearer ? NULL : header->key);
    if (scheme[0] && !is_bearer)
        value_put_text(server->arena, token->auth, "prefix", scheme);
    header->text = arena_format(server->arena, "%s" CREDENTIAL_STAND_IN, scheme);
}

static const char *decode(struct server *server, struct slice text) {
    char *decoded = arena_copy(server->arena, text.data, text.length);
    decoded[query_decode(decoded, text.length)] = 0;
    return decoded;
}

/* Returns the query without its token, which the proxy appends. */
static const char *take_from_query(struct server *server, struct slice query, struct token *token) {
    const char *kept = "";
    for (struct query_item item; query_next(&query, &item);) {
        const char *name = decode(server, item.name);
        struct expansion value = {decode(server, item.value)};
        if (server_is_credential(server, name, &value))
            take_token(server, token, slice_of(value.text), "query", name);
        else
            kept = arena_format(server->arena, "%s%c%.*s", kept, kept[0] ? item.whole.data[0] : '?',
                                SLICE_ARGS(slice_skip(item.whole, 1)));
    }
    return kept;
}

/* A server of the older kind, over server-sent events, names another path of its own for messages. */
static bool names_other_paths(const struct server *server, struct slice path) {
    return slice_ends_with(path, SLICE("/sse")) || slice_ends_with(path, SLICE("/sse/")) ||
           slice_equals(slice_of(value_get_text(server->settings, "type")), SLICE("sse"));
}

static void check_url(struct server *server, const struct url *url, bool has_token) {
    const struct import *import = server->import;
    const char *path = arena_format(server->arena, "https://host%.*s", SLICE_ARGS(url->path));
    if (credentials_are_in(&import->credentials, slice_of(path), SEARCH_SETTING))
        server->problem = "its path seems to hold a token, and the proxy adds none there";
    else if (slice_has(url->path, '*'))
        server->problem = "its path has a *";
    else if (host_is_local(&url->origin.host) && has_token)
        server->problem = "it takes a token on localhost, where the proxy passes bytes unread";
    else if (host_is_local(&url->origin.host) && !port_is_listed(import->host_ports, url->origin.port))
        server->problem =
            arena_format(server->arena, "it runs outside the sandbox; --host-port %u lets the agent use it",
                         url->origin.port);
}

/* Agents look below /.well-known for a way to log in, which would put a token in the sandbox. */
static void refuse_logins_quietly(struct server *server, const char *origin) {
    if (server->import->policy && !server->problem)
        value_add(
            server->arena, value_ensure(server->arena, server->import->policy, "quiet", VALUE_LIST), NULL,
            value_new(server->arena, VALUE_TEXT, arena_format(server->arena, "%s/.well-known", origin)));
}

void remote_server_import(struct server *server, struct value *written, struct value *headers) {
    struct arena *arena = server->arena;
    struct token token = {0};
    struct url url;
    for (size_t i = 0; headers && headers->kind == VALUE_MAP && i < headers->items.count; i++)
        if (headers->items.items[i]->kind == VALUE_TEXT)
            take_from_header(server, headers->items.items[i], &token);
    const char *problem = url_parse(slice_of(expand(server, written).text), &url);
    if (problem && !server->problem)
        server->problem = arena_format(arena, "its URL cannot be used: %s", problem);
    if (server->problem)
        return;
    const char *query = take_from_query(server, url.query, &token);
    check_url(server, &url, token.text != NULL);

    AUTO_BUFFER struct buffer origin = {0};
    origin_append(&url.origin, &origin);
    written->text = arena_format(arena, "%s%.*s%s", buffer_string(&origin), SLICE_ARGS(url.path), query);
    if (host_is_local(&url.origin.host))
        return;
    struct slice path = names_other_paths(server, url.path) ? SLICE("") : url.path;
    struct value *rule =
        server_rule_for(server, arena_format(arena, "%s%.*s", buffer_string(&origin), SLICE_ARGS(path)));
    if (token.text)
        value_put(arena, rule, "auth", token.auth);
    server_add_rule(server, rule, token.text);
    refuse_logins_quietly(server, buffer_string(&origin));
}
