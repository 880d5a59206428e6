#include "conf/load.h"
#include "conf/presets/presets.h"
#include "tests/unit/conf/load.h"

Test(presets, a_host_leads_to_its_preset) {
    static const char *const pairs[][2] = {
        {"api.openai.com", "openai"},
        {"api.anthropic.com", "anthropic"},
        {"claude.ai", "claude-code"},
        {"files.pythonhosted.org", "pypi"},
        {"slack.com", "slack"},
        {"sqs.eu-west-1.amazonaws.com", "aws"},
        {"b.s3.amazonaws.com", "aws"},
        {"github-cloud.s3.amazonaws.com", "github"},
        {"sts.amazonaws.com", "none"},
        {"storage.googleapis.com", "none"},
        {"xgithub.com", "none"},
        {"com", "none"},
        {"", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *name = preset_for_host(slice_of(pairs[i][0]));
        cr_assert_str_eq(name ? name : "none", pairs[i][1], "%s", pairs[i][0]);
    }
    cr_assert(preset_is_named(SLICE("pypi")) && preset_is_named(SLICE("GitHub:read")));
    cr_assert_not(preset_is_named(SLICE("pypi.org")));
}

#define GITHUB "https://api.github.com/"
#define GITLAB "https://gitlab.com/api/v4/"
#define HUB "https://huggingface.co/"
#define GEMINI "https://generativelanguage.googleapis.com/"

static struct policy *load_rules(const char *rules) {
    AUTO_FREE char *text = memory_format("secrets: {k: {env: K}, own: {env: OWN}}\nallow: [%s]", rules);
    return load(text);
}

/* Each preset is tried with a request, and with a neighbour of it that must still pass. */
Test(presets, what_hands_out_a_credential_is_withheld) {
    static const char *const rows[][4] = {
        {"github", "POST", GITHUB "user/keys", GITHUB "user/repos"},
        {"github", "POST", GITHUB "repos/a/b/keys", GITHUB "repos/a/keys/issues"},
        {"github", "POST", GITHUB "repositories/1/KEYS.json", GITHUB "repositories/1/keystone"},
        {"github", "POST", GITHUB "repos/a/b%2Fkeys", GITHUB "repos/a/b/labels/c%2Fkeys"},
        {"github", "POST", GITHUB "repos/a/b//%6beys;x", GITHUB "repos/a/b/issues"},
        {"github", "PUT", GITHUB "repos/a/b/collaborators/c", GITHUB "repos/a/b/contents/collaborators"},
        {"github", "POST", GITHUB "orgs/a/actions/runners/registration-token", GITHUB "orgs/a/repos"},
        {"github", "GET", GITHUB "repos/a/b/secret-scanning/alerts", GITHUB "repos/a/b/collaborators"},
        {"github", "GET", GITHUB "repos/a/./b/hooks", GITHUB "repos/a/b/keys"},
        {"github", "POST", GITHUB "graphql.json", GITHUB "graphql"},
        {"gitlab", "POST", GITLAB "personal_access_tokens/self/rotate", GITLAB "projects"},
        {"gitlab", "GET", GITLAB "projects/a%2Fb%2Fc/variables.json", GITLAB "projects/a%2Fvariables/issues"},
        {"gitlab:read", "GET", GITLAB "groups/1/variables/KEY", GITLAB "personal_access_tokens/self"},
        {"gitlab", "POST", GITLAB "projects/a%2Fb/deploy_tokens", GITLAB "projects/a%2Fb/merge_requests"},
        {"gitlab", "GET", "https://gitlab.com/jwt/auth?service=x", "https://gitlab.com/a/jwt.git/info/refs"},
        {"gitlab", "GET", "https://gitlab.com/jwt/auth.json", "https://gitlab.com/jwt.io/a.git/info/refs"},
        {"gitlab", "POST", GITLAB "token_exchange", GITLAB "markdown"},
        {"gitlab:read", "GET", GITLAB "user/support_pin", GITLAB "user"},
        {"gitlab", "GET", "https://gitlab.com/api/graphql.json", "https://gitlab.com/api/graphql"},
        {"huggingface:read", "GET", HUB "api/models/a/b/xet-write-token/main",
         HUB "api/models/a/b/xet-read-token/main"},
        {"huggingface:read", "GET", HUB "api/models/gpt2/xet-write-token/main", HUB "api/models/gpt2"},
        {"huggingface", "GET", HUB "api/spaces/a/b/jwt", HUB "api/models/a/b/xet-write-token/main"},
        {"claude-code", "POST", "https://api.anthropic.com/api/oauth/claude_cli/create_api_key",
         "https://api.anthropic.com/v1/messages"},
        {"anthropic", "POST", "https://api.anthropic.com/v1/organizations/invites",
         "https://api.anthropic.com/v1/messages/count_tokens"},
        {"openai", "POST", "https://api.openai.com/v1/realtime/client_secrets",
         "https://api.openai.com/v1/realtime/calls"},
        {"codex", "POST", "https://api.openai.com/v1/organization/admin_api_keys",
         "https://api.openai.com/v1/responses"},
        {"gemini", "POST", GEMINI "v1alpha/auth_tokens:create", GEMINI "v1beta/models/m:countTokens"},
        {"gemini", "POST", GEMINI "batch", GEMINI "v1beta/batches/1:cancel"},
        {"slack", "GET", "https://slack.com/api/oauth.v2.exchange", "https://slack.com/api/auth.test"},
        {"slack", "POST", "https://slack.com/api/admin.users.invite",
         "https://slack.com/api/conversations.invite"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *rule = memory_format("{preset: '%s', secret: k}", rows[i][0]);
        AUTO_POLICY struct policy *policy = load_rules(rule);
        cr_expect_eq(judge(policy, rows[i][1], rows[i][2]).reason, REASON_WITHHELD, "%s", rows[i][2]);
        cr_expect_eq(judge(policy, rows[i][1], rows[i][3]).reason, REASON_NONE, "%s", rows[i][3]);
    }
}

static const char *outcome(const struct policy *policy, const char *method, const char *url) {
    struct verdict verdict = judge(policy, method, url);
    return verdict.reason             ? reasons[verdict.reason].name
           : verdict.rule->credential ? verdict.rule->credential->secret->name
                                      : "none";
}

Test(presets, only_a_rule_that_names_the_path_lifts_it) {
    static const char *const rows[][2] = {
        {"'*.com'", "withheld"},
        {"{url: " GITLAB "projects, secret: k}", "withheld"},
        {"{url: " GITLAB "projects/a%2Fb/*, secret: k}", "withheld"},
        {"{url: " GITLAB "projects/a%2Fb/variables, methods: PUT}", "withheld"},
        {GITLAB "projects/a%2Fc/variables", "withheld"},
        {GITLAB "projects/a%2Fb/variables", "k"},
        {GITLAB "projects/*/variables", "k"},
        {GITLAB "projects/a%2Fb/variables/KEY", "k"},
        {"{url: " GITLAB "projects/a%2Fb/variables, secret: own}", "own"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *rules = memory_format("{preset: gitlab, secret: k}, %s", rows[i][0]);
        AUTO_POLICY struct policy *policy = load_rules(rules);
        cr_expect_str_eq(outcome(policy, "GET", GITLAB "projects/a%2Fb/variables/KEY"), rows[i][1], "%s",
                         rules);
    }
}

Test(presets, lifting_lends_the_key_no_further_than_the_preset_would) {
    AUTO_POLICY struct policy *policy =
        load_rules("{preset: 'github:read', secret: k}, " GITHUB "repos/a/b/hooks");
    cr_assert_str_eq(outcome(policy, "GET", GITHUB "repos/a/b/hooks"), "k");
    cr_assert_str_eq(outcome(policy, "POST", GITHUB "repos/a/b/hooks"), "none");
}

Test(presets, a_rule_for_a_presets_url_loads_in_either_order) {
    static const char *const rows[][4] = {
        {"{url: " GITHUB "graphql, secret: own}", "POST", GITHUB "graphql", "own"},
        {"{url: " GITHUB "graphql, secret: own, methods: GET}", "GET", GITHUB "graphql", "own"},
        {"{url: " GITHUB "graphql, secret: own, methods: GET}", "POST", GITHUB "graphql", "k"},
        {"{url: " GITHUB ", secret: own}", "POST", GITHUB "graphql", "k"},
        {"{url: " GITHUB ", secret: own}", "POST", GITHUB "user/keys", "withheld"},
        {"raw.githubusercontent.com", "GET", "https://raw.githubusercontent.com/a", "k"},
        {"raw.githubusercontent.com", "POST", "https://raw.githubusercontent.com/a", "none"},
        {"{url: '*.actions.githubusercontent.com', rate: 1/s}", "GET",
         "https://a.actions.githubusercontent.com", "none"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        const char *const *row = rows[i / 2];
        const char *pair[] = {"{preset: github, secret: k}", row[0]};
        AUTO_FREE char *rules = memory_format("%s, %s", pair[i % 2], pair[1 - i % 2]);
        AUTO_POLICY struct policy *policy = load_rules(rules);
        cr_expect_str_eq(outcome(policy, row[1], row[2]), row[3], "%s", rules);
    }
}

Test(presets, limits_with_no_secret_do_not_take_a_presets_key_away) {
    struct error error;
    cr_assert_null(try_load("allow: [{preset: openai}, {url: api.openai.com, rate: 1/s}]", &error));
    cr_assert(strstr(error.text, "ties with"), "%s", error.text);
}

Test(presets, a_rule_of_ones_own_gets_the_services_fields) {
    static const char *const rows[][4] = {
        {"github, repos: a/b", GITHUB "repos/c", "none", "temp_clone_token"},
        {"github", "https://api.github.com.test/repos", "none", "none"},
        {"gitlab", GITLAB "projects/1", "none", "runners_token create_note_email"},
        {"gitlab", "https://gitlab.com/apis/b.git", "none", "none"},
        {"'slack:read'", "https://slack.com/api/chat.postMessage", "token", "none"},
        {"slack", "https://files.slack.com/upload/v1", "none", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *rules =
            memory_format("{url: '%s', secret: own}, {secret: k, preset: %s}", rows[i][1], rows[i][0]);
        AUTO_POLICY struct policy *policy = load_rules(rules);
        cr_assert_str_eq(outcome(policy, "GET", rows[i][1]), "own");
        const struct auth *auth = &policy->main->allow.items[0]->credential->auth;
        cr_expect_str_eq(auth->form_field ? auth->form_field : "none", rows[i][2], "%s", rules);
        cr_expect_str_eq(auth->masked_field ? auth->masked_field : "none", rows[i][3], "%s", rules);
    }
}

Test(presets, a_rule_with_the_presets_secret_agrees_with_it_on_an_encoded_slash) {
    AUTO_POLICY struct policy *policy =
        load_rules("{preset: 'gitlab:read', secret: k}, {url: '" GITLAB "projects/*/issues', secret: k}");
    cr_assert_str_eq(outcome(policy, "GET", GITLAB "projects/a%2Fb/issues"), "k");
}

Test(presets, a_method_override_does_not_reach_what_is_withheld) {
    AUTO_POLICY struct policy *policy = load_rules("{preset: github, secret: k}");
    cr_assert_str_eq(outcome(policy, "GET", GITHUB "user/keys"), "k");
    cr_assert_str_eq(outcome(policy, "GET", GITHUB "user/keys?_method=POST"), "withheld");
}

Test(presets, ordinary_requests_have_a_rule) {
    static const char *const rows[][3] = {
        {"GET", "https://raw.githubusercontent.com/a/b/main/x", "k"},
        {"GET", "https://results-receiver.actions.githubusercontent.com/x", "none"},
        {"GET", "https://productionresultssa19.blob.core.windows.net/x", "none"},
        {"GET", "https://productionresultssa20.blob.core.windows.net/x", "not_allowed"},
        {"PUT", "https://hf-hub-lfs-us-east-1.s3-accelerate.amazonaws.com/x", "none"},
        {"POST", HUB "gpt2/git-upload-pack", "k"},
        {"POST", HUB "gpt2.git/info/lfs/objects/batch", "k"},
        {"POST", HUB "api/models/gpt2/paths-info/main", "k"},
        {"POST", "https://123456789012.data-kinesis.ap-southeast-7.amazonaws.com/", "k"},
        {"POST", "https://events.us-east-1.amazonaws.com/", "not_allowed"},
        {"POST", "https://athena.us-east-1.amazonaws.com/", "not_allowed"},
    };
    AUTO_POLICY struct policy *policy =
        load_rules("{preset: github, secret: k}, {preset: huggingface, secret: k}, "
                   "{preset: aws, secret: k, auth: {type: sigv4, access_key: own}}");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        cr_expect_str_eq(outcome(policy, rows[i][0], rows[i][1]), rows[i][2], "%s", rows[i][1]);
    cr_assert_eq(judge(policy, "GET", HUB "gpt2/info/refs").rule->credential->auth.type, AUTH_BASIC);
}
