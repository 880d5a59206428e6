#include "base/file.h"
#include "tests/unit/conf/load.h"

/* The source goes through its packed form, as it does on its way to the keeper and the worker. */
static struct policy *try_layered(const char *own, enum layer_kind kind, const char *text,
                                  struct error *error) {
    static const char *grants[] = {"box  granted.test"};
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source = {.path = "/etc/cp/p.yaml",
                                   .home = "/home/u",
                                   .text = slice_of(own),
                                   .is_asking = true,
                                   .grants = {grants, 1}};
    policy_source_add_layer(&arena, &source,
                            (struct policy_layer){"layer", "/src/app/l.yaml", slice_of(text), kind});
    AUTO_CLOSE int packed = policy_source_pack(&source, error);
    cr_assert(policy_source_unpack(&arena, packed, &source, error));
    return policy_load(&source, error);
}

static struct policy *layered(const char *own, enum layer_kind kind, const char *text) {
    struct error error;
    struct policy *policy = try_layered(own, kind, text, &error);
    cr_assert(policy, "%s", error.text);
    return policy;
}

static const char *secret_sent(const struct policy *policy, const char *method, const char *url) {
    struct verdict verdict = judge(policy, method, url);
    cr_assert_eq(verdict.reason, REASON_NONE, "%s", url);
    return verdict.rule->credential ? verdict.rule->credential->secret->name : "";
}

static enum reason look_up(const struct policy *policy, const char *name) {
    struct host host;
    cr_assert_null(host_parse(slice_of(name), &host));
    return matcher_judge_host(policy->main->matcher, &host).reason;
}

Test(layers, secrets_neither_clash_with_the_users_nor_reach_them) {
    const char *own = "{secrets: {k: {file: k}, other: {env: O}}, allow: [{url: a.test, secret: k}]}";
    AUTO_POLICY struct policy *policy =
        layered(own, LAYER_AGENT, "{secrets: {k: {file: k}}, allow: [{url: b.test, secret: k}]}");
    cr_assert_str_eq(secret_sent(policy, "GET", "https://a.test/"), "k");
    cr_assert_str_eq(secret_sent(policy, "GET", "https://b.test/"), "agent:k");
    const struct secret *added = policy_secret(policy, SLICE("agent:k"));
    cr_assert_str_eq(added->file, "/src/app/k");
    cr_assert_eq(added->first_of_source, added);
    struct error error;
    cr_assert_null(try_layered(own, LAYER_AGENT, "allow: [{url: b.test, secret: other}]", &error));
    cr_assert(strstr(error.text, "no secret named 'other'"), "%s", error.text);
}

Test(layers, the_users_rule_decides_unless_it_only_allows) {
    AUTO_POLICY struct policy *policy = layered(
        "{secrets: {mine: {env: M}}, deny: [d.test/x], allow: [{preset: openai, secret: mine}, "
        "{url: '*.a.test', ask: true}, plain.test, {url: get.test, methods: GET}]}",
        LAYER_AGENT,
        "{secrets: {k: {env: K}}, allow: [{preset: openai}, x.a.test/deep, {url: plain.test, secret: k}, "
        "get.test/x, d.test, 'http://d.test']}");
    cr_assert_str_eq(secret_sent(policy, "POST", "https://api.openai.com/v1/responses"), "mine");
    cr_assert_null(policy_secret(policy, SLICE("preset:openai")));
    cr_assert_eq(judge(policy, "GET", "https://x.a.test/deep").rule->asks, ASK_EACH);
    cr_assert_str_eq(secret_sent(policy, "GET", "https://plain.test/"), "agent:k");
    cr_assert(verdict_is_unlisted(judge(policy, "POST", "https://get.test/x")));
    cr_assert_eq(judge(policy, "GET", "http://d.test/y").rule->layer, LAYER_AGENT);
    cr_assert_eq(judge(policy, "GET", "https://d.test/x").reason, REASON_DENY_RULE);
}

Test(layers, telemetry_is_refused_unless_a_rule_is_as_specific) {
    AUTO_POLICY struct policy *policy =
        layered("allow: [wanted.test, api.test/log/mine, own.stats.test]", LAYER_AGENT,
                "{allow: [api.test], quiet: [t.test, wanted.test, api.test/log, '*.stats.test']}");
    cr_assert_eq(judge(policy, "POST", "https://t.test/x").reason, REASON_TELEMETRY);
    cr_assert_eq(judge(policy, "POST", "https://api.test/log/x").reason, REASON_TELEMETRY);
    static const char *const allowed[] = {"https://wanted.test/", "https://api.test/v1",
                                          "https://api.test/log/mine", "https://own.stats.test/"};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        cr_assert_str_eq(secret_sent(policy, "POST", allowed[i]), "");
    cr_assert_eq(look_up(policy, "t.test"), REASON_TELEMETRY);
    cr_assert_eq(look_up(policy, "a.stats.test"), REASON_TELEMETRY);
    cr_assert_eq(look_up(policy, "own.stats.test"), REASON_NONE);
    cr_assert_eq(look_up(policy, "api.test"), REASON_NONE);
}

Test(layers, a_sandbox_with_a_grant_keeps_them) {
    AUTO_POLICY struct policy *policy = layered("", LAYER_AGENT, "{allow: [a.test], quiet: [t.test]}");
    policy->main = (struct profile *)policy_profile_with_grants(policy, SLICE(""), SLICE("box"));
    cr_assert_eq(judge(policy, "GET", "https://granted.test/").rule->layer, LAYER_FLAGS);
    cr_assert_eq(judge(policy, "GET", "https://a.test/").rule->layer, LAYER_AGENT);
    cr_assert_eq(look_up(policy, "t.test"), REASON_TELEMETRY);
}

Test(layers, the_sandbox_is_never_looser_than_the_users) {
    AUTO_POLICY struct policy *policy =
        layered("sandbox: {pids: 10, open_files: 99, commands: [ls], env: {A: user}}", LAYER_AGENT,
                "sandbox: {pids: unlimited, open_files: 50, commands: [sh], env: {A: layer}, ro: [data]}");
    const struct sandbox_settings *settings = &policy->main->sandbox;
    cr_assert_eq(settings->amounts[AMOUNT_PIDS], 10);
    cr_assert_eq(settings->amounts[AMOUNT_OPEN_FILES], 50);
    cr_assert_eq(settings->lists[SETTING_COMMANDS].count, 1);
    cr_assert_str_eq(settings->lists[SETTING_COMMANDS].items[0], "ls");
    cr_assert_str_eq(settings->lists[SETTING_VARIABLES].items[1], "A=user");
    cr_assert_str_eq(settings->lists[SETTING_READ_ONLY].items[0], "/src/app/data");
}

Test(layers, another_spelling_does_not_take_a_project_round_a_question) {
    const char *project =
        "allow: [a.test/Deploy/now, a.test/deploy.json, a.test/MCP/x, a.test/mcp/x, a.test/other]";
    static const char *const urls[] = {"https://a.test/Deploy/now", "https://a.test/deploy.json",
                                       "https://a.test/MCP/x"};
    AUTO_POLICY struct policy *alone = layered("", LAYER_PROJECT, project);
    AUTO_POLICY struct policy *policy =
        layered("allow: [{url: a.test/deploy, ask: true}, {url: a.test/mcp, mcp: {tools: [read]}}]",
                LAYER_PROJECT, project);
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        const struct rule *rule = judge(alone, "POST", urls[i]).rule;
        cr_assert(rule && rule->layer == LAYER_PROJECT);
        cr_assert_eq(judge(policy, "POST", urls[i]).reason, REASON_AMBIGUOUS_PATH, "%s", urls[i]);
    }
    cr_assert_str_eq(secret_sent(policy, "POST", "https://a.test/other"), "");
}

Test(layers, a_project_lifts_nothing_that_a_preset_withholds) {
    const char *url = "https://api.github.com/user/keys";
    AUTO_POLICY struct policy *own =
        layered("{secrets: {k: {env: K}}, allow: [{preset: github, secret: k}, api.github.com/user/keys]}",
                LAYER_PROJECT, "");
    cr_assert_str_eq(secret_sent(own, "POST", url), "k");
    AUTO_POLICY struct policy *projects =
        layered("", LAYER_PROJECT,
                "{secrets: {k: {env: K}}, allow: [{preset: github, secret: k}, api.github.com/user/keys]}");
    cr_assert_eq(judge(projects, "POST", url).reason, REASON_WITHHELD);
}

Test(layers, a_projects_limit_under_the_users_rule_is_noted) {
    AUTO_POLICY struct policy *policy =
        layered("{secrets: {k: {env: K}}, allow: [{url: a.test/v1, secret: k}]}", LAYER_PROJECT,
                "allow: [{url: a.test/v1/x, ask: true}]");
    cr_assert_str_eq(secret_sent(policy, "GET", "https://a.test/v1/x"), "k");
    cr_assert(policy->notes.count == 1 && strstr(policy->notes.items[0].text, "has no effect"));
}

Test(layers, a_project_does_not_choose_what_the_users_commands_are) {
    static const char *const texts[] = {"sandbox: {env: {PATH: /src}}", "sandbox: {image: other}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_POLICY struct policy *alone = layered("", LAYER_PROJECT, texts[i]);
        struct error error;
        cr_assert_not_null(alone);
        cr_assert_null(try_layered("sandbox: {commands: [ls]}", LAYER_PROJECT, texts[i], &error));
        cr_assert(strstr(error.text, "has `commands`"), "%s", error.text);
    }
}
