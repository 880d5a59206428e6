#include "base/units.h"
#include "conf/model/spend.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/running.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static long long number_in(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static struct units_text age_in(const json_t *object, const char *key) {
    return json_is_integer(json_object_get(object, key)) ? units_format_age((uint64_t)number_in(object, key))
                                                         : (struct units_text){"-"};
}

static struct units_text usd_in(const json_t *object, const char *key) {
    return usd_format((uint64_t)(json_number_value(json_object_get(object, key)) * USD));
}

static void print_usage(const json_t *tenant) {
    const json_t *usage = json_object_get(tenant, "usage");
    if (json_is_object(usage))
        print_line("    model calls: %lld, for %s tokens and %s", number_in(usage, "calls"),
                   tokens_format((uint64_t)number_in(usage, "tokens")).text, usd_in(usage, "usd").text);
    if (number_in(tenant, "max_tokens"))
        print_line("    budget: %s tokens", tokens_format((uint64_t)number_in(tenant, "max_tokens")).text);
    if (json_is_number(json_object_get(tenant, "max_usd")))
        print_line("    budget: %s", usd_in(tenant, "max_usd").text);
}

static int width_of(const json_t *rows, const char *key, size_t least) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        least = MAX(least, strlen(text_in(json_array_get(rows, i), key)));
    return (int)least;
}

static void print_tenants(const struct proxy_search *search, const json_t *tenants, const char *title) {
    int id_width = width_of(tenants, "id", 18);
    int name_width = width_of(tenants, "name", 16);
    if (json_array_size(tenants))
        print_line("  %-*s  %-*s  %-12s  %4s  %11s  %5s  %8s  %7s", id_width, title, name_width, "NAME",
                   "PROFILE", "AGE", "CONNECTIONS", "OPEN", "ALLOWED", "DENIED");
    for (size_t i = 0; i < json_array_size(tenants); i++) {
        const json_t *tenant = json_array_get(tenants, i);
        const json_t *grants = json_object_get(tenant, "grants");
        if (!sandbox_is_wanted(search, tenant))
            continue;
        print_line("  %-*s  %-*s  %-12s  %4s  %11lld  %5lld  %8lld  %7lld", id_width, text_in(tenant, "id"),
                   name_width, text_in(tenant, "name"), text_in(tenant, "profile"),
                   age_in(tenant, "age_s").text, number_in(tenant, "connections"),
                   number_in(tenant, "open_requests"), number_in(tenant, "allowed"),
                   number_in(tenant, "denied"));
        print_usage(tenant);
        for (size_t grant = 0; grant < json_array_size(grants); grant++)
            print_line("    also allowed: %.*s", SLICE_ARGS(json_text(json_array_get(grants, grant))));
    }
}

static const char *origin_in(struct arena *arena, const json_t *secret) {
    const json_t *origin = json_object_get(secret, "origin");
    if (!number_in(origin, "status"))
        return json_is_object(origin) ? "not yet used" : "-";
    return arena_format(arena, "%s (%lld), %s ago", text_in(origin, "verdict"), number_in(origin, "status"),
                        age_in(origin, "age_s").text);
}

static void print_secrets(const json_t *secrets) {
    AUTO_ARENA struct arena arena = {0};
    if (json_array_size(secrets))
        print_line("  %-18s  %-18s  %-11s  %4s  %7s  %s", "SECRET", "FOR", "STATE", "AGE", "EXPIRES",
                   "ORIGIN");
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        print_line("  %-18s  %-18s  %-11s  %4s  %7s  %s", text_in(secret, "name"), text_in(secret, "holder"),
                   text_in(secret, "state"), age_in(secret, "age_s").text,
                   age_in(secret, "expires_in_s").text, origin_in(&arena, secret));
        if (json_is_string(json_object_get(secret, "error")))
            print_line("    %s", text_in(secret, "error"));
    }
}

static void print_proxy(const struct proxy_search *search, const json_t *status) {
    print_line("%s proxy, process %lld, up %s",
               json_is_true(json_object_get(status, "private")) ? "private" : "shared",
               number_in(status, "pid"), age_in(status, "age_s").text);
    print_line("  policy: %s, read %s ago", text_in(status, "policy"), age_in(status, "policy_age_s").text);
    if (json_is_string(json_object_get(status, "reload_error")))
        print_line("  the last reload failed: %s", text_in(status, "reload_error"));
    print_line("  audit:  %s", text_in(status, "audit"));
    print_tenants(search, json_object_get(status, "sandboxes"), "SANDBOX");
    if (!search->sandbox)
        print_tenants(search, json_object_get(status, "clients"), "CLIENT");
    if (json_array_size(json_object_get(status, "questions")))
        print_line("  questions: %zu; see `credproxy pending`",
                   json_array_size(json_object_get(status, "questions")));
    print_secrets(json_object_get(status, "secrets"));
}

static int run(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search), {"json", &is_json}, {0}});
    struct error error;
    if (!proxies_find(invocation, &search, &error))
        return error_report(false, &error, EXIT_FAILURE);
    AUTO_JSON json_t *all = json_pack("{s:[]}", "proxies");
    vector_each (proxy, &search.found) {
        json_array_append(json_object_get(all, "proxies"), proxy->status);
        if (!is_json && proxy != search.found.items)
            putchar('\n');
        if (!is_json)
            print_proxy(&search, proxy->status);
    }
    if (is_json)
        json_print(all);
    return EXIT_SUCCESS;
}

const struct command proxy_status_command = {
    .name = "status",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET] [--json]",
    .summary = "Show the running proxies: their sandboxes, connections and secrets",
    .details =
        PROXY_SEARCH_HELP "      --json           print one JSON object\n\nExits 1 if no proxy is running.\n",
    .examples = {{"Show every proxy that you can reach", "credproxy status"},
                 {"Get the counts of the sandbox named job, for a script",
                  "credproxy status --sandbox job --json"}},
    .run = run,
    .usage_status = EXIT_USAGE,
};
