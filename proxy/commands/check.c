/* `check` and `schema`. */
#include "conf/judging/policy_test.h"
#include "conf/judging/warnings.h"
#include "conf/load.h"
#include "conf/schema.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/project.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/config.h"
#include "proxy/keeper/secrets/store.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_TENANT "check"

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* An attempt to fetch one secret. */
struct attempt {
    const struct secret *secret;
    bool is_answered;
    bool is_personal; /* each sandbox gets a value of its own */
    bool has_value;
};

static void on_answer(void *context, const struct control_message *message) {
    struct attempt *attempt = context;
    if (message->type == CONTROL_SECRET_PERSONAL &&
        slice_equals(message->fields[0], slice_of(attempt->secret->name)))
        attempt->is_answered = attempt->is_personal = true;
    for (struct slice pairs = message->fields[2]; pairs.length; slice_take_until(&pairs, 0))
        attempt->is_answered |= slice_equals(slice_take_until(&pairs, 0), slice_of(attempt->secret->name));
}

static void on_report(const struct secret_report *report, void *context) {
    struct attempt *attempt = context;
    attempt->has_value |= report->secret == attempt->secret && report->has_value;
}

static void fetch(struct event_base *base, struct secret_store *store, struct attempt *attempt) {
    attempt->is_answered = false;
    secret_store_request(store, attempt->secret, CHECK_TENANT);
    while (!attempt->is_answered)
        event_base_loop(base, EVLOOP_ONCE);
}

/* Takes ownership of the policy. The store logs why a secret cannot be fetched, and revokes its leases when
 * it is freed. */
static bool fetch_secrets(struct policy *policy) {
    struct event_base *base = event_base_new_plain();
    struct attempt attempt;
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    struct secret_store *store = secret_store_new(base, on_answer, &attempt, &error);
    if (!store)
        return !error_report(false, &error, EXIT_FAILURE);
    secret_store_use_policy(store, policy, false);
    bool has_all = true;
    vector_each (secret, &policy->secrets) {
        attempt = (struct attempt){.secret = *secret};
        fetch(base, store, &attempt);
        if (attempt.is_personal)
            fetch(base, store, &attempt);
        secret_store_report(store, on_report, &attempt);
        print_line("secret %s: %s%s", (*secret)->name, attempt.has_value ? "ok" : "FAILED",
                   attempt.is_personal ? " (leased to each sandbox)" : "");
        fflush(stdout);
        has_all &= attempt.has_value;
    }
    if (secret_store_free(store))
        event_base_free(base);
    return has_all;
}

static const char *summarize(struct arena *arena, const struct policy *policy) {
    size_t allow = 0;
    size_t deny = policy->main->deny.count;
    size_t profiles = 0;
    vector_each (profile, &policy->profiles) {
        if (!profile_is_written(*profile))
            continue;
        profiles += *profile != policy->main;
        allow += (*profile)->allow.count;
        deny += (*profile)->deny.count - policy->main->deny.count;
    }
    size_t tests = policy->tests.count;
    return arena_format(arena, "ok: %zu allow rule%s, %zu deny rule%s, %zu secret%s%s%s%s", allow,
                        plural(allow), deny, plural(deny), policy->secrets.count,
                        plural(policy->secrets.count),
                        profiles ? arena_format(arena, ", %zu profile%s", profiles, plural(profiles)) : "",
                        tests ? arena_format(arena, ", %zu test%s passed", tests, plural(tests)) : "",
                        allow ? "" : "; nothing is allowed");
}

static int run_check(struct invocation *invocation) {
    bool fetches = false;
    bool is_strict = false;
    bool skips_project = false;
    invocation_parse(invocation,
                     (const struct flag[]){
                         {"secrets", &fetches}, {"strict", &is_strict}, {"no-project", &skips_project}, {0}});
    struct arena *arena = &invocation->arena;
    struct policy_source source = {0};
    struct error error;
    if (!source_read_with_project(invocation, skips_project, &source, &error))
        return error_report(false, &error, EXIT_FAILURE);
    string_vector problems = {0};
    AUTO_POLICY struct policy *policy = policy_load_with_problems(&source, arena, &problems);
    vector_each (problem, &problems)
        log_line("%s", *problem);
    if (!policy)
        return EXIT_FAILURE;

    __attribute__((cleanup(keeper_config_free))) struct keeper_config config = KEEPER_CONFIG_NONE;
    config.policy = policy;
    bool is_sound =
        !error_report(keeper_config_complete(&config, &source, false, &error), &error, EXIT_FAILURE);
    string_vector warnings = policy_warnings(policy, arena);
    vector_each (warning, &warnings)
        log_line("%s", *warning);
    vector_each (note, &policy->notes)
        log_line("%s: %s", note->subject, note->text);
    is_sound &= !is_strict || !warnings.count;
    vector_each (test, &policy->tests)
        is_sound &= !error_report(policy_test_run(policy, test, &error), &error, EXIT_FAILURE);
    const char *summary = summarize(arena, policy);
    if (fetches) {
        is_sound &= fetch_secrets(policy);
        policy = NULL;
    }
    if (is_sound)
        puts(summary);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_schema(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    AUTO_BUFFER struct buffer text = {0};
    schema_write(&text);
    fputs(buffer_string(&text), stdout);
    return EXIT_SUCCESS;
}

const struct command check_command = {
    .name = "check",
    .usage = "[-c FILE] [--secrets] [--strict] [--no-project]",
    .summary = "Check the policy and run its tests; exit 0 if all is well, else 1",
    .details = "      --secrets        also fetch each secret; no value is printed\n"
               "      --strict         count a warning as a failure\n" NO_PROJECT_HELP,
    .examples = {{"Check the default policy, and that each key can be fetched", "credproxy check --secrets"},
                 {"Check a file in CI, where a warning should fail too",
                  "credproxy check -c policy.yaml --strict"}},
    .run = run_check,
    .usage_status = EXIT_FAILURE,
};
const struct command schema_command = {
    .name = "schema",
    .usage = "",
    .summary = "Print the policy's JSON Schema, for editors",
    .examples = {{"Save the schema for your editor", "credproxy schema > policy.schema.json"}},
    .run = run_schema,
    .usage_status = EXIT_USAGE,
};
