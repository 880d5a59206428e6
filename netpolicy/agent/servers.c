#include "base/file.h"
#include "conf/load.h"
#include "netpolicy/agent/server.h"
#include "netpolicy/values/json.h"

#include <stdlib.h>

enum {
    SERVER_LIMIT = 256
};

struct expansion server_expand(struct server *server, const char *text) {
    return references_expand(server->arena, text, path_parent(server->arena, server->file), true);
}

bool server_is_credential(const struct server *server, const char *name, const struct expansion *value) {
    struct slice text = slice_of(value->text);
    return value->is_secret || credential_is_named(slice_of(name), text) ||
           credentials_are_in(&server->import->credentials, text,
                              name_judge(slice_of(name)) == NAME_OF_NO_SECRET ? SEARCH_BINARY
                                                                              : SEARCH_SETTING);
}

/* The user named this server, so it may be on their own network. */
struct value *server_rule_for(struct server *server, const char *url) {
    struct slice ranges = SLICE("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7");
    struct value *rule = value_new(server->arena, VALUE_MAP, NULL);
    value_put_text(server->arena, rule, "url", url);
    struct value *addresses = value_ensure(server->arena, rule, "addresses", VALUE_LIST);
    for (struct slice range; (range = slice_take_word(&ranges, " ")).length;)
        value_add(server->arena, addresses, NULL,
                  value_new(server->arena, VALUE_TEXT, arena_copy(server->arena, range.data, range.length)));
    return rule;
}

/* One odd server must not stop the launch, so its rule is tried alone first. */
static void try_rule(struct server *server, struct value *rule, bool has_token) {
    AUTO_BUFFER struct buffer text = {0};
    struct error error;
    if (has_token)
        value_put_text(server->arena, rule, "secret", "token");
    buffer_append(&text, SLICE("{\"secrets\": {\"token\": {\"env\": \"TOKEN\"}}, \"allow\": "));
    value_write_json(rule, &text);
    buffer_append_byte(&text, '}');
    AUTO_POLICY struct policy *policy =
        policy_load(&(struct policy_source){.name = "its rule", .text = buffer_slice(&text)}, &error);
    if (!policy)
        server->problem = arena_format(server->arena, "%s", error.text);
}

static const char *target_of(const struct value *rule) {
    const char *url = value_get_text(rule, "url");
    return url ? url : value_get_text(rule, "preset");
}

static const char *token_of(const struct value *policy, const struct value *rule) {
    const char *name = value_get_text(rule, "secret");
    return name ? getenv(value_get_text(value_get(value_get(policy, "secrets"), name), "env")) : NULL;
}

/* The private proxy inherits our environment, as it does the user's other keys, and the sandbox does not. */
static void add_secret(struct server *server, struct value *rule, const char *token) {
    struct arena *arena = server->arena;
    struct value *secrets = value_ensure(arena, server->import->policy, "secrets", VALUE_MAP);
    size_t number = secrets->items.count + 1;
    const char *variable = arena_format(arena, "NETPOLICY_MCP_TOKEN_%zu", number);
    const char *label =
        slice_is_word(slice_of(server->settings->key), "-_.") ? server->settings->key : "server";
    const char *name = arena_format(arena, "mcp/%.40s", label);
    name = value_get(secrets, name) ? arena_format(arena, "%s/%zu", name, number) : name;
    setenv(variable, token, true);
    value_put_text(arena, value_ensure(arena, secrets, name, VALUE_MAP), "env", variable);
    value_put_text(arena, rule, "secret", name);
}

void server_add_rule(struct server *server, struct value *rule, const char *token) {
    struct value *policy = server->import->policy;
    if (token)
        credentials_learn(&server->import->credentials, token);
    if (!server->problem && value_get(rule, "url"))
        try_rule(server, rule, token != NULL);
    if (server->problem || !policy)
        return;
    struct value *rules = value_ensure(server->arena, policy, "allow", VALUE_LIST);
    vector_each (earlier, &rules->items) {
        if (!slice_equals(slice_of(target_of(*earlier)), slice_of(target_of(rule))))
            continue;
        if (!slice_equals(slice_of(token_of(policy, *earlier)), slice_of(token)))
            server->problem =
                arena_format(server->arena, "another server has %s with another token", target_of(rule));
        return;
    }
    if (token)
        add_secret(server, rule, token);
    value_add(server->arena, rules, NULL, rule);
}

static bool has_truth(const struct value *settings, const char *key, const char *truth) {
    const struct value *value = value_get(settings, key);
    return value && value->kind == VALUE_BARE && strcmp(value->text, truth) == 0;
}

/* Codex names variables for headers under keys of their own. */
static struct value *gather_headers(struct server *server) {
    struct arena *arena = server->arena;
    struct value *settings = server->settings;
    const char *variable = value_get_text(settings, "bearer_token_env_var");
    const char *token =
        variable ? arena_format(arena, "${%s}", variable) : value_get_text(settings, "bearer_token");
    const struct value *named = value_get(settings, "env_http_headers");
    if (!token && !named && !value_get(settings, "http_headers"))
        return value_get(settings, "headers");
    struct value *headers = value_ensure(arena, settings, "http_headers", VALUE_MAP);
    if (token)
        value_put_text(arena, headers, "Authorization", arena_format(arena, "Bearer %s", token));
    for (size_t i = 0; named && named->kind == VALUE_MAP && i < named->items.count; i++) {
        const struct value *header = named->items.items[i];
        if (header->kind == VALUE_TEXT && getenv(header->text))
            value_put_text(arena, headers, header->key, arena_format(arena, "${%s}", header->text));
    }
    value_remove(settings, "bearer_token_env_var");
    value_remove(settings, "bearer_token");
    value_remove(settings, "env_http_headers");
    return headers;
}

static void import_server(struct server *server, const struct settings_rule *rule) {
    struct value *settings = server->settings;
    struct value *url = value_get(settings, value_get(settings, "httpUrl") ? "httpUrl" : "url");
    if (settings->kind != VALUE_MAP || has_truth(settings, "enabled", "false") ||
        has_truth(settings, "disabled", "true"))
        return;
    if (value_get(settings, "headersHelper")) {
        server->problem = "its headers come from a command of the host's";
    } else if (url && url->kind == VALUE_TEXT) {
        remote_server_import(server, url, gather_headers(server));
    } else if (value_get(settings, "command")) {
        local_server_import(server);
        if (rule->for_local_servers)
            value_merge(server->arena, settings, value_from_node(server->arena, rule->for_local_servers),
                        true);
    }
}

void servers_import(struct import *import, struct value *servers, const struct settings_rule *rule,
                    const char *file) {
    size_t count = 0;
    vector_each (settings, &servers->items) {
        struct server server = {import, import->arena, *settings, file};
        if (count < SERVER_LIMIT)
            import_server(&server, rule);
        else
            server.problem = "there are too many";
        if (server.problem)
            notices_add(import->notices, NOTICE_HIDDEN, file, "the MCP server '%s' is left out: %s",
                        (*settings)->key, server.problem);
        else
            servers->items.items[count++] = *settings;
    }
    servers->items.count = count;
}
