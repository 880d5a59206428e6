/* An MCP server that runs as a command, and so inside the sandbox. It gets a stand-in for its token, and the
 * proxy gets the token if the settings or server_tokens.yaml tell which host that is for. */
#include "base/file.h"
#include "base/url.h"
#include "netpolicy/agent/server.h"

#include <stdlib.h>

extern const struct slice server_tokens;

/* The variable with the same first word as `name` that says where the service is, as in ACME_URL. */
static const struct value *find_address(const struct value *variables, const char *name) {
    size_t length = strcspn(name, "_");
    vector_each (each, &variables->items) {
        struct slice other = slice_of((*each)->key);
        if ((*each)->kind == VALUE_TEXT && slice_take_prefix(&other, (struct slice){name, length + 1}) &&
            (strstr((*each)->key, "_URL") || strstr((*each)->key, "_HOST") ||
             strstr((*each)->key, "_ENDPOINT")))
            return *each;
    }
    return NULL;
}

static struct value *find_known_rule(struct server *server, const char *name) {
    struct error ignored; /* the file is our own */
    const struct node *known =
        mapping_find(document_parse(server->arena, "tokens", server_tokens, &ignored), name);
    return known ? value_from_node(server->arena, known) : NULL;
}

/* A server that is pointed at another host, such as a company's own GitLab, has a token for that host alone.
 */
static struct value *find_rule(struct server *server, const struct value *variables, const char *name) {
    const struct value *address = find_address(variables, name);
    struct slice variable = slice_of(name);
    struct url url;
    if (!address)
        return find_known_rule(server, name);
    if (url_parse(slice_of(address->text), &url) || url.origin.scheme != SCHEME_HTTPS ||
        host_is_local(&url.origin.host) ||
        !(slice_ends_with(variable, SLICE("_TOKEN")) || slice_ends_with(variable, SLICE("_KEY"))))
        return NULL;
    AUTO_BUFFER struct buffer origin = {0};
    origin_append(&url.origin, &origin);
    return server_rule_for(server, arena_format(server->arena, "%s", buffer_string(&origin)));
}

static void take_token(struct server *server, const struct value *variables, struct value *variable) {
    struct import *import = server->import;
    struct value *rule = find_rule(server, variables, variable->key);
    if (rule) {
        server_add_rule(server, rule, variable->text);
    } else {
        credentials_learn(&import->credentials, variable->text);
        notices_add(
            import->notices, NOTICE_HIDDEN, server->file,
            "the MCP server '%s' has a placeholder in %s; for the proxy to add the token, write a rule "
            "for its host with that `secret`",
            server->settings->key, variable->key);
    }
    variable->text = CREDENTIAL_STAND_IN;
}

/* Codex's `env_vars` passes on variables that the sandbox does not have. */
static struct value *gather_variables(struct server *server) {
    struct value *settings = server->settings;
    const struct value *passed = value_get(settings, "env_vars");
    for (size_t i = 0; passed && i < passed->items.count; i++) {
        const struct value *item = passed->items.items[i];
        const char *name = item->kind == VALUE_TEXT ? item->text : value_get_text(item, "name");
        if (name && slice_of(getenv(name)).length)
            value_put_text(server->arena, value_ensure(server->arena, settings, "env", VALUE_MAP), name,
                           arena_format(server->arena, "${%s}", name));
    }
    return value_get(settings, value_get(settings, "environment") ? "environment" : "env");
}

static void import_variables(struct server *server, const struct value *variables) {
    value_vector tokens = {0};
    vector_each (each, &variables->items) {
        if ((*each)->kind != VALUE_TEXT)
            continue;
        struct expansion value = server_expand(server, *each);
        bool is_url = strstr(value.text, "://") && !value.is_secret; /* only its password goes, later */
        if (!is_url && server_is_credential(server, (*each)->key, &value))
            vector_push(server->arena, &tokens, *each);
    }
    vector_each (token, &tokens)
        if (!server->problem)
            take_token(server, variables, *token);
}

/* A bridge such as mcp-remote takes a URL and `--header "Name: value"`. */
static bool import_bridge(struct server *server, const struct value *words, const struct value *variables) {
    struct arena *arena = server->arena;
    struct value *headers = value_new(arena, VALUE_MAP, NULL);
    value_vector places = {0};
    struct value *url = NULL;
    bool is_bridge = false;
    for (size_t i = 0; i < words->items.count; i++) {
        struct value *word = words->items.items[i];
        struct slice text = slice_of(word->text);
        is_bridge |= slice_take_prefix(&text, SLICE("mcp-remote"));
        if (!url && is_bridge && strstr(word->text, "://"))
            url = word;
        if (!i || strcmp(words->items.items[i - 1]->text, "--header") != 0)
            continue;
        struct slice name = slice_take_until(&text, ':');
        const char *value = arena_format(arena, "%.*s", SLICE_ARGS(slice_trim(text)));
        for (size_t j = 0; variables && j < variables->items.count; j++) {
            AUTO_BUFFER struct buffer filled = {0};
            const struct value *variable = variables->items.items[j];
            if (buffer_append_replacing(&filled, slice_of(value),
                                        slice_of(arena_format(arena, "${%s}", variable->key)),
                                        slice_of(variable->text)))
                value = arena_format(arena, "%s", buffer_string(&filled));
        }
        value_add(arena, headers, arena_copy(arena, name.data, name.length),
                  value_new(arena, VALUE_TEXT, value));
        vector_push(arena, &places, word);
    }
    if (!url)
        return false;
    remote_server_import(server, url, headers);
    for (size_t i = 0; i < places.count; i++)
        places.items[i]->text =
            arena_format(arena, "%s: %s", headers->items.items[i]->key, headers->items.items[i]->text);
    return true;
}

/* The value of a flag such as --api-key is a word of its own, so no search of one text would know it. */
static void import_words(struct server *server, const struct value *words) {
    for (size_t i = 1; i < words->items.count; i++) {
        const char *flag = words->items.items[i - 1]->text;
        struct value *word = words->items.items[i];
        struct expansion value = server_expand(server, word);
        if (value.is_secret || (flag[0] == '-' && value.text[0] != '-' &&
                                credential_is_named(slice_of(flag), slice_of(value.text)))) {
            credentials_learn(&server->import->credentials, value.text);
            word->text = CREDENTIAL_STAND_IN;
            notices_add(
                server->import->notices, NOTICE_HIDDEN, server->file,
                "the MCP server '%s' has a placeholder in its arguments; for the proxy to add the token, "
                "write a rule for its host with that `secret`",
                server->settings->key);
        }
    }
}

static void check_program(struct server *server, const char *command) {
    static const struct {
        const char *program;
        const char *preset; /* NULL if it cannot run in a sandbox */
    } programs[] = {{"npx", "npm"}, {"bunx", "npm"},  {"pnpm", "npm"}, {"uvx", "pypi"},
                    {"uv", "pypi"}, {"pipx", "pypi"}, {"docker"},      {"podman"}};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (strcmp(path_last_name(server->arena, command), programs[i].program) != 0)
            continue;
        if (programs[i].preset)
            vector_push(server->arena, &server->import->downloads, programs[i].preset);
        else
            server->problem =
                arena_format(server->arena, "%s does not run in a sandbox", programs[i].program);
    }
}

/* The command is one text and `args`, or else a list. */
static struct value *gather_words(struct server *server) {
    struct value *words = value_new(server->arena, VALUE_LIST, NULL);
    struct value *parts[] = {value_get(server->settings, "command"), value_get(server->settings, "args")};
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++) {
        if (parts[i]->kind == VALUE_TEXT)
            vector_push(server->arena, &words->items, parts[i]);
        vector_each (item, &parts[i]->items)
            if ((*item)->kind == VALUE_TEXT)
                vector_push(server->arena, &words->items, *item);
    }
    return words;
}

void local_server_import(struct server *server) {
    struct value *words = gather_words(server);
    struct value *variables = gather_variables(server);
    variables = variables && variables->kind == VALUE_MAP ? variables : NULL;
    if (words->items.count)
        check_program(server, words->items.items[0]->text);
    if (server->problem || import_bridge(server, words, variables))
        return;
    import_words(server, words);
    if (variables)
        import_variables(server, variables);
}
