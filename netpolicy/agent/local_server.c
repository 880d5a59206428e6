/* An MCP server that runs as a command, and so inside the sandbox. It gets a stand-in for its token, and the
 * proxy gets the token if the settings or server_tokens.yaml tell which host that is for. */
#include "base/file.h"
#include "base/url.h"
#include "conf/presets/key_origin.h"
#include "conf/presets/presets.h"
#include "netpolicy/agent/server.h"

#include <stdlib.h>

extern const struct slice server_tokens;

/* The settings that say where the service is. */
struct addresses {
    size_t count;
    const struct value *variable; /* the last, if that is a variable */
};

static bool names_address(const char *name, const char *value) {
    static const char *const marks[] = {"url", "host", "endpoint", "domain"};
    bool does = strstr(value, "://") != NULL;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        does |= strcasestr(name, marks[i]) != NULL;
    return does;
}

static struct addresses find_addresses(const struct value *words, const struct value *variables) {
    struct addresses addresses = {0};
    vector_each (word, &words->items)
        addresses.count += names_address((*word)->text[0] == '-' ? (*word)->text : "", (*word)->text);
    vector_each (each, &variables->items)
        if ((*each)->kind == VALUE_TEXT && names_address((*each)->key, (*each)->text))
            addresses = (struct addresses){addresses.count + 1, *each};
    return addresses;
}

static bool is_named_by_flag(const struct import *import, const char *preset) {
    vector_each (flag, import->named_presets)
        if (slice_equals_any_case((struct slice){*flag, strcspn(*flag, ":")}, slice_of(preset)))
            return true;
    return false;
}

/* A preset that the user named keeps their own key, and otherwise takes this one with the access that they
 * gave. */
static bool add_known_rule(struct server *server, const struct value *token) {
    struct error ignored; /* the file is our own */
    const struct node *known =
        mapping_find(document_parse(server->arena, "tokens", server_tokens, &ignored), token->key);
    struct value *rule = known ? value_from_node(server->arena, known) : NULL;
    const char *preset = value_get_text(rule, "preset");
    if (preset && is_named_by_flag(server->import, preset)) {
        if (preset_key_origin(server->arena, &(struct policy_source){0}, preset, true).where)
            return true;
        value_remove(rule, "access");
    }
    if (rule)
        server_add_rule(server, rule, token->text);
    return rule != NULL;
}

/* ACME_TOKEN or ACME_API_KEY is for ACME_URL. A host that a preset has is left to the preset and its key. */
static bool add_own_rule(struct server *server, const struct value *address, const struct value *token) {
    struct slice name = slice_of(token->key);
    struct url url;
    if (strncmp(address->key, token->key, strcspn(token->key, "_") + 1) != 0 ||
        !(slice_ends_with(name, SLICE("_TOKEN")) || slice_ends_with(name, SLICE("_API_KEY"))) ||
        url_parse(slice_of(address->text), &url) || url.origin.scheme != SCHEME_HTTPS ||
        host_is_local(&url.origin.host))
        return false;
    const char *preset = preset_for_host(host_name(&url.origin.host));
    if (preset)
        return strncasecmp(token->key, preset, strlen(preset)) == 0 && add_known_rule(server, token);
    AUTO_BUFFER struct buffer origin = {0};
    origin_append(&url.origin, &origin);
    server_add_rule(server,
                    server_rule_for(server, arena_format(server->arena, "%s", buffer_string(&origin))),
                    token->text);
    return true;
}

static void tell_of_placeholder(struct server *server, const char *place) {
    notices_add(
        server->import->notices, NOTICE_HIDDEN, server->file,
        "the MCP server '%s' has a placeholder in %s; for the proxy to add the token, write a rule for its "
        "host with that `secret`",
        server->settings->key, place);
}

/* A server that is pointed at some host, such as a company's own GitLab, may have a token for that host
 * alone. */
static void take_token(struct server *server, struct addresses addresses, struct value *token) {
    credentials_learn(&server->import->credentials, token->text);
    if (!(addresses.count
              ? addresses.count == 1 && addresses.variable && add_own_rule(server, addresses.variable, token)
              : add_known_rule(server, token)))
        tell_of_placeholder(server, token->key);
    token->text = CREDENTIAL_STAND_IN;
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

static void import_variables(struct server *server, const struct value *words,
                             const struct value *variables) {
    value_vector tokens = {0};
    vector_each (each, &variables->items) {
        if ((*each)->kind != VALUE_TEXT)
            continue;
        struct expansion value = server_expand(server, (*each)->text);
        bool is_url = strstr(value.text, "://") && !value.is_secret; /* only its password goes, later */
        (*each)->text = value.text;
        if (!is_url && server_is_credential(server, (*each)->key, &value))
            vector_push(server->arena, &tokens, *each);
    }
    struct addresses addresses = find_addresses(words, variables);
    vector_each (token, &tokens)
        take_token(server, addresses, *token);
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
        struct expansion value = server_expand(server, word->text);
        struct slice text = slice_of(value.text);
        bool is_password = strcmp(flag, "-p") == 0 && word_has_capital(text) && word_has_digit(text);
        bool is_whole = is_password ||
                        (flag[0] == '-' && value.text[0] != '-' && credential_is_named(slice_of(flag), text));
        word->text = is_whole ? CREDENTIAL_STAND_IN : value.masked;
        if (is_whole)
            credentials_learn(&server->import->credentials, value.text);
        if (is_whole || value.is_secret)
            tell_of_placeholder(server, "its arguments");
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
        import_variables(server, words, variables);
}
