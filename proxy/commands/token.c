#include "base/control.h"
#include "conf/load.h"
#include "conf/model/policy.h"
#include "proxy/commands/commands.h"
#include "proxy/keeper/token_store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_LIFETIME "30d"

/* A proxy that is not running reads the tokens when it starts. */
static bool tell_proxy(const struct policy *policy, struct error *error) {
    if (!policy->control)
        return true;
    AUTO_CLOSE int proxy = control_connect(policy->control, error);
    if (proxy < 0)
        return errno == ENOENT || errno == ECONNREFUSED;
    return control_ask(proxy, "the proxy", &(struct control_message){CONTROL_TOKENS_CHANGED}, error);
}

static bool create(const struct policy *policy, const char *profile, uint64_t lifetime_ms,
                   struct error *error) {
    struct token token = token_generate();
    time_t now = time(NULL);
    struct stored_token stored = {.digest = token_digest(slice_of(token.text)),
                                  .created = now,
                                  .expires = now + (time_t)((lifetime_ms + 999) / 1000),
                                  .profile = profile};
    if (!policy_require_profile(policy, slice_of(profile), error) ||
        !token_store_add(policy->state, &stored, error))
        return false;
    if (!tell_proxy(policy, error)) {
        struct error ignored; /* nobody has seen this token, so a leftover file admits nobody */
        token_store_remove(policy->state, &stored.digest, &ignored);
        return false;
    }
    puts(token.text);
    return true;
}

static void print_time(time_t when) {
    char text[32];
    struct tm parts;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&when, &parts) ? &parts : &(struct tm){0});
    printf("  %s", text);
}

static bool list(const struct policy *policy, struct arena *arena, struct error *error) {
    token_vector tokens = {0};
    if (!token_store_list(policy->state, arena, &tokens, error))
        return false;
    printf("%-*s  %-20s  %-20s  %s\n", TOKEN_ID_LENGTH, "ID", "CREATED", "EXPIRES", "PROFILE");
    vector_each (token, &tokens) {
        printf("%.*s", TOKEN_ID_LENGTH, token->digest.hex);
        print_time(token->created);
        print_time(token->expires);
        printf("%s%s\n", token->profile[0] ? "  " : "", token->profile);
    }
    return true;
}

static bool revoke_token(const struct policy *policy, struct arena *arena, struct slice name,
                         struct error *error) {
    token_vector tokens = {0};
    if (!token_store_list(policy->state, arena, &tokens, error))
        return false;
    name = slice_trim(name);
    slice_take_prefix_any_case(&name, SLICE("token:")); /* the audit log puts this before a token's id */
    struct digest_text digest = token_digest(name);
    vector_each (token, &tokens) {
        if (strcmp(token->digest.hex, digest.hex) != 0 &&
            !slice_equals_any_case(name, (struct slice){token->digest.hex, TOKEN_ID_LENGTH}))
            continue;
        return token_store_remove(policy->state, &token->digest, error) &&
               (tell_proxy(policy, error) ||
                fail_within(error, "the token is deleted, but may work until the proxy restarts"));
    }
    return fail(error, "there is no such token; `credproxy token list` shows the ids");
}

static int run(struct invocation *invocation) {
    const char *lifetime = NULL;
    const char *profile = NULL;
    invocation_parse(invocation,
                     (const struct flag[]){{"ttl", .value = &lifetime}, {"profile", .value = &profile}, {0}});
    const char *action = invocation->arguments[0];
    bool is_create = strcmp(action, "create") == 0;
    bool is_revoke = strcmp(action, "revoke") == 0;
    if ((!is_create && !is_revoke && strcmp(action, "list") != 0) ||
        invocation->argument_count != (is_revoke ? 2 : 1) || ((lifetime || profile) && !is_create))
        invocation_reject(invocation, "usage: token %s", token_command.usage);
    uint64_t lifetime_ms = 0;
    if (!slice_to_milliseconds(slice_of(lifetime ? lifetime : DEFAULT_LIFETIME), &lifetime_ms) ||
        !lifetime_ms)
        invocation_reject(invocation, "--ttl takes a duration such as 90m, 12h or 7d");

    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, &error);
    bool is_done = policy && policy_require_path(policy->state, "state", &error);
    if (is_done && is_create)
        is_done = create(policy, profile ? profile : "", lifetime_ms, &error);
    else if (is_done && is_revoke)
        is_done = revoke_token(policy, &invocation->arena, slice_of(invocation->arguments[1]), &error);
    else if (is_done)
        is_done = list(policy, &invocation->arena, &error);
    return error_report(is_done, &error, EXIT_FAILURE);
}

const struct command token_command = {
    .name = "token",
    .usage = "create [--profile NAME] [--ttl DURATION] | list | revoke TOKEN-OR-ID",
    .summary = "Manage the tokens that `listen` addresses ask for",
    .details = "      --profile NAME   give it that profile's rules, in place of the top level's\n"
               "      --ttl DURATION   how long a new token lasts; " DEFAULT_LIFETIME " by default\n\n"
               "`create` prints the token alone. Only its digest is stored, so it cannot be shown again.\n",
    .examples = {{"Make a token that lasts for 12 hours", "TOKEN=$(credproxy token create --ttl 12h)"},
                 {"Show the ids of all tokens", "credproxy token list"},
                 {"End that token at once", "credproxy token revoke \"$TOKEN\""}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 2,
};
