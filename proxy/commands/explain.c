#include "conf/judging/guard.h"
#include "conf/judging/judge.h"
#include "conf/load.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/project.h"
#include "proxy/common/own_address.h"
#include "proxy/worker/meter/endpoints.h"

#include <stdio.h>

enum {
    EXIT_ALLOWED = 0,
    EXIT_REFUSED = 1,
    EXIT_UNUSABLE = 2,
};

static void print_credential(const struct credential *credential) {
    if (!credential) {
        printf("  secret:    none\n");
        return;
    }
    const struct auth *auth = &credential->auth;
    printf("  secret:    %s, ", credential->secret->name);
    if (auth->type == AUTH_BEARER)
        printf("as Authorization: Bearer\n");
    else if (auth->type == AUTH_BASIC)
        printf("as the Basic password of the user '%s'\n", auth->user);
    else if (auth->type == AUTH_SIGV4)
        printf("as the secret key of an AWS signature\n");
    else
        printf("in the %s %s\n", auth->type == AUTH_QUERY ? "query parameter" : "header", auth->name);
}

static void print_addresses(const struct rule *rule, const struct origin *origin) {
    bool takes_public = origin->scheme != SCHEME_HTTP || !rule->credential;
    const char *separator = takes_public ? ", " : "";
    printf("  addresses: %s", takes_public ? "public ones" : "");
    vector_each (range, &rule->addresses) {
        printf("%s%s", separator, range_format(range).text);
        separator = ", ";
    }
    printf(" (judged when the name is resolved)\n");
}

static void print_budget(const struct spending_limit *limit, const char *whose, const char *name) {
    struct units_text period = period_format(limit->period);
    if (limit->most.tokens)
        printf("  budget:    %s tokens%s, for %s%s\n", tokens_format(limit->most.tokens).text, period.text,
               whose, name);
    if (limit->most.usd)
        printf("  budget:    %s%s, for %s%s\n", usd_format(limit->most.usd).text, period.text, whose, name);
}

static void print_metering(const struct profile *profile, const struct rule *rule, const char *method,
                           const struct url *url) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    enum meter meter = meter_for(rule->meter, &url->origin.host);
    if (meter <= METER_NONE)
        return;
    printf("  meter:     %s\n", meter_names[meter - METER_NONE]);
    const char *doubt = endpoint_find(meter, &(struct message){.method = slice_of(method)}, url).doubt;
    if (doubt)
        printf("  unmetered: %s, so any budget refuses it\n", doubt);
    print_budget(&(struct spending_limit){sandbox_budget(&profile->sandbox, (struct spend){0})},
                 "each sandbox", "");
    if (rule->quota)
        print_budget(&rule->quota->budget, "each caller under this rule", "");
    for (size_t i = 0, count = rule_list_secrets(rule, secrets); i < count; i++)
        print_budget(&secrets[i]->quota.budget, "all who use the secret ", secrets[i]->name);
}

static void print_limits(const struct rule *rule) {
    if (rule->certificate)
        printf("  presents:  the client certificate %s\n", rule->certificate->secret->name);
    if (rule->body)
        print_line("  content:   must pass %s", rule->body->text);
    if (body_rules_ask(rule->body) && !rule->asks)
        printf("  approval:  needed for what that marks with `ask`\n");
    if (rule->credential && rule->credential->auth.limits)
        printf("  content:   must keep to the preset's accounts, buckets and operations (judged when it is "
               "sent)\n");
    if (rule->quota && rule->quota->count)
        printf("  rate:      %llu in %g s\n", (unsigned long long)rule->quota->count,
               (double)rule->quota->period_ms / 1000);
    if (rule->quota && rule->quota->concurrent)
        printf("  at once:   %u\n", rule->quota->concurrent);
}

static void print_verdict(struct arena *arena, const struct verdict *verdict, const struct origin *origin) {
    const struct rule *rule = verdict->rule;
    if (verdict->reason)
        printf("refused: %s (%s)\n", reasons[verdict->reason].cause, reasons[verdict->reason].name);
    else
        printf("%s\n", rule->asks ? "allowed once a person approves it" : "allowed");
    if (verdict_is_unlisted(*verdict)) {
        printf("  rule:      none; `approvals` has `unlisted: ask`\n  secret:    none\n");
        return;
    }
    if (!rule)
        return;
    printf("  rule:      %s (%s)\n", rule->url, place_format(arena, &rule->place));
    for (size_t i = 0; i < rule->methods.count; i++)
        printf("%s%s%s", i ? "" : "  methods:   ", rule->methods.items[i],
               i + 1 < rule->methods.count ? ", " : "\n");
    if (verdict->reason == REASON_WITHHELD)
        printf("  to lift:   add that URL under `allow`, or pass it to --allow; a name may take the place of "
               "a *\n");
    if (verdict->reason)
        return;
    if (rule->is_passthrough || origin->scheme == SCHEME_TCP)
        printf("  content:   passed on unread\n");
    print_credential(rule->credential);
    print_limits(rule);
    if (!origin->host.is_address)
        print_addresses(rule, origin);
}

static int run(struct invocation *invocation) {
    const char *profile = NULL;
    bool skips_project = false;
    invocation_parse(invocation, (const struct flag[]){
                                     {"profile", .value = &profile}, {"no-project", &skips_project}, {0}});
    char *method = invocation->arguments[0];
    const char *text = invocation->arguments[1];
    ascii_make_upper(method, strlen(method));
    if (!method_is_valid(slice_of(method)))
        invocation_reject(invocation, "the first argument must be a method, such as GET");
    if (!strstr(text, "://"))
        invocation_reject(invocation, "the URL must start with https://, http:// or tcp://");
    struct error error;
    struct policy_source source = {0};
    if (!source_read_with_project(invocation, skips_project, &source, &error))
        return error_report(false, &error, EXIT_UNUSABLE);
    source.profile = source.layers.count ? profile : NULL;
    AUTO_POLICY struct policy *policy = policy_load(&source, &error);
    if (!policy || !policy_require_profile(policy, slice_of(profile), &error))
        return error_report(false, &error, EXIT_UNUSABLE);

    struct url url;
    const char *problem = url_parse_any(slice_of(text), &url);
    if (problem) {
        printf("refused: %s (%s)\n", problem, reasons[REASON_MALFORMED].name);
        return EXIT_REFUSED;
    }
    struct verdict verdict =
        judge_offline(policy_profile(policy, slice_of(profile))->matcher, slice_of(method), &url);
    const struct host *host = &url.origin.host;
    bool is_own = false;
    if (!verdict.reason && host->is_address && own_address_check(&host->address, &is_own) && is_own &&
        guard_is_listener(policy, &(struct endpoint){host->address, url.origin.port}))
        verdict.reason = REASON_OWN_LISTENER;
    print_verdict(&invocation->arena, &verdict, &url.origin);
    if (!verdict.reason)
        print_metering(policy_profile(policy, slice_of(profile)), verdict.rule, method, &url);
    return verdict.reason ? EXIT_REFUSED : EXIT_ALLOWED;
}

const struct command explain_command = {
    .name = "explain",
    .usage = "[-c FILE] [--profile NAME] [--no-project] METHOD URL",
    .summary = "Say which rule decides a request, and why, sending nothing",
    .details = "      --profile NAME   judge by that profile's rules\n" NO_PROJECT_HELP
               "\nExits 0 if it is allowed, 1 if it is refused, 2 if the policy or the call is unusable.\n",
    .examples = {{"See which rule and which key a call would get",
                  "credproxy explain POST https://api.openai.com/v1/responses"}},
    .run = run,
    .usage_status = EXIT_UNUSABLE,
    .fewest_operands = 2,
    .most_operands = 2,
};
