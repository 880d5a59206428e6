#include "conf/load.h"
#include "tests/unit/conf/load.h"

#define SECRETS "secrets: {a: {env: A}, b: {env: B}}\n"

Test(loader, errors_name_the_place_and_the_cause) {
    static const char *const cases[][2] = {
        {"alow: []", "p.yaml:1:1: unknown key 'alow'"},
        {"- a.test", "p.yaml:1:1: the policy must be a mapping"},
        {"allow: []\nallow: []", "p.yaml:2:1: the key 'allow' is repeated; it is already on line 1"},
        {"allow:\n\t- a.test", "p.yaml:2:1: YAML does not allow a tab"},
        {"allow:\n  - *.a.test", "must be in quotes"},
        {"allow: [*nowhere]", "no anchor &nowhere"},
        {"allow: []\n---\ndeny: []", "p.yaml:3:1: a second YAML document"},
        {"allow:\n  - url: a.test\n    methods:\u00a0GET\n    secret: a", "line 3 has a non-breaking space"},
        {"```yaml\nallow: []\n```", "nothing in YAML starts with `"},
        {"allow: [a.test", "that starts on line 1"},
        {"allow: [caf\xe9]", "save the file as UTF-8"},
        {"allow: [\u201ca.test\u201d]", "curly quotes"},
        {"secrets: {a: {file:a.key}}", "put a space after the colon"},
        {"allow:\n  - url: a.test\n    \u00a0methods: GET", "non-breaking space"},
        {"allow: [\"a\\0.test\"]", "NUL"},
        {"allow:\n  -\n", "needs a `url`"},
        {"allow: [a.test/x?y]", "matches no query"},
        {"allow: ['https://*']", "whole first label"},
        {"allow: ['*.']", "needs a domain"},
        {"allow: ['a*.test']", "whole first label"},
        {"allow: ['a.test/v*']", "one whole segment"},
        {"allow: [a.test/a/../b]", ". or .. segment"},
        {"allow: ['https://u:p@a.test']", "user information"},
        {"allow: [{url: a.test, methods: []}]", "methods is empty"},
        {"allow: [{url: a.test, methods: 'GET, POST'}]", "write several as [GET, POST]"},
        {"allow: [{url: a.test, secret: x}]", "no secret named 'x'"},
        {"allow: [{url: a.test, secret: }]", "the value is missing"},
        {"allow: [{url: a.test, auth: bearer}]", "need a `secret`"},
        {"allow: [{url: a.test, addresses: 10.0.0.1/8}]", "bits set beyond"},
        {"allow: [{url: a.test, preset: openai}]", "not both"},
        {"allow: [{preset: nobody}]", "is not one of anthropic, "},
        {SECRETS "deny: [{url: a.test, secret: a}]", "unknown key 'secret' in a deny rule"},
        {SECRETS "allow: [{url: 'http://a.test', secret: a}]", "only to the rule's own `addresses`"},
        {SECRETS "allow: [{url: a.test, secret: a, auth: header}]", "needs `name`"},
        {SECRETS "allow: [{url: a.test, secret: a, auth: {name: x}}]", "goes only with type: header"},
        {SECRETS "allow: [{url: a.test, secret: a, auth: {type: header, name: Host}}]", "frames the request"},
        {SECRETS "allow: [{url: a.test, secret: a, auth: {type: header, name: x, prefix: \"\\r\\n\"}}]",
         "control"},
        {SECRETS "allow:\n- {url: a.test/x, secret: a}\n- {url: A.test/x/, secret: b, methods: GET}",
         "p.yaml:4:3: this rule ties with the one on line 3"},
        {SECRETS "allow: [a.test, {url: a.test, secret: a}]", "different credentials"},
        {"allow: [a.test, {url: a.test, addresses: 10.0.0.1}]", "different addresses"},
        {"secrets: {a: sk-live-value}", "holds no secret values"},
        {"secrets: {a: {env: sk-live-value}}", "the name of a variable"},
        {"secrets: {a: {file: f, env: A}}", "exactly one of"},
        {"secrets: {a: {vault: x/y}}", "needs `field`"},
        {"secrets: {a: {vault: x/y, field: f, refresh: often}}", "not a duration"},
        {"secrets: {a: {vault: x/y, field: f, mount: z, kv_version: 2}}", "not below the mount"},
        {"listen: 0.0.0.0:9090", "plaintext: true"},
        {"listen: 9090", "such as 127.0.0.1:9090"},
        {"networks: [{netns: ../x}]", "letters, digits"},
        {"workers: 0", "from 1 to 64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert_null(try_load(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(strstr(error.text, cases[i][1]) && !strstr(error.text, "sk-live"), "%s gave: %s",
                  cases[i][0], error.text);
    }
}

Test(loader, a_file_as_people_save_it_means_the_same) {
    static const char *const forms[] = {
        "secrets: {a: {file: k}}\nallow: [{url: 'https://a.test/v1', methods: [GET], secret: a}]",
        "\xef\xbb\xbf---\r\nallow:\r\n  - url: A.Test/v1/  \r\n    methods: get # c\r\n    secret: a\r\n"
        "secrets:\r\n  a:\r\n    file: ./k\r\ndeny:\r\n---\r\n",
        "{\"secrets\": {\"a\": {\"file\": \"/etc/cp/k\"}},\n\t\"allow\": {\"url\": \"a.test:443/v1\", "
        "\"methods\": \"GET\", \"secret\": \"a\", \"auth\": \"Bearer\"}}",
        "secrets: {&n a: {file: k}}\nallow:\n- &r {url: b.test, methods: GET, secret: *n}\n- {<<: *r, url: "
        "a.test/v1}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        AUTO_POLICY struct policy *policy = load(forms[i]);
        struct verdict verdict = judge(policy, "GET", "https://a.test/v1/x");
        cr_assert_eq(verdict.reason, REASON_NONE, "%s", forms[i]);
        cr_assert_str_eq(verdict.rule->credential->secret->file, "/etc/cp/k");
        cr_assert_eq(judge(policy, "PUT", "https://a.test/v1/x").reason, REASON_METHOD);
    }
}

Test(loader, an_empty_file_allows_nothing) {
    AUTO_POLICY struct policy *policy = load("# only a comment\n");
    cr_assert_eq(judge(policy, "GET", "https://a.test/").reason, REASON_NO_RULE);
}

Test(loader, nesting_and_alias_bombs_are_refused) {
    AUTO_BUFFER struct buffer deep = {0};
    AUTO_BUFFER struct buffer bomb = {0};
    struct error error;
    for (int i = 0; i < 100000; i++)
        buffer_append_byte(&deep, '[');
    cr_assert(!try_load(buffer_string(&deep), &error) && strstr(error.text, "nested more than"));
    buffer_append(&bomb, SLICE("k0: &a0 x\n"));
    for (int i = 1; i < 70; i++)
        buffer_append_format(&bomb, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    cr_assert(!try_load(buffer_string(&bomb), &error) && strstr(error.text, "aliases make the file"));
}

Test(loader, every_truncation_loads_or_says_why) {
    const char *whole = "secrets:\n  a: {vault: kv/a, field: f, refresh: 5m}\n  b: {file: ~/b}\nallow:\n"
                        "  - &r {url: 'https://*.a.test/x/*', secret: a, auth: {type: basic, user: u}}\n"
                        "  - {<<: *r, url: b.test, placeholder: GH_TOKEN, addresses: [10.0.0.0/8]}\n"
                        "  - {preset: github, secret: b, methods: [POST]}\nsandbox: {ro: [a], env: {A: b}}\n";
    for (size_t length = 0; length <= strlen(whole); length++) {
        AUTO_FREE char *text = memory_format("%.*s", (int)length, whole);
        struct error error;
        AUTO_POLICY struct policy *policy = try_load(text, &error);
        cr_assert(policy || (length < strlen(whole) && strncmp(error.text, "p.yaml:", 7) == 0), "%s", text);
    }
}

static const char *secret_for(const struct policy *policy, const char *url) {
    struct verdict verdict = judge(policy, "GET", url);
    if (verdict.reason)
        return "refused";
    return verdict.rule->credential ? verdict.rule->credential->secret->name : "none";
}

Test(loader, flags_add_to_the_file_and_survive_packing) {
    AUTO_ARENA struct arena arena = {0};
    struct error error;
    struct policy_source source = {
        "/p.yaml", "p.yaml",
        .text = SLICE(SECRETS "allow: [{url: a.test, secret: a}, {preset: github, secret: b}]")};
    vector_push(&arena, &source.allow_flags, "a.test");
    vector_push(&arena, &source.allow_flags, "b.test");
    vector_push(&arena, &source.preset_flags, "github");
    vector_push(&arena, &source.preset_flags, "openai");
    cr_assert(policy_source_unpack(&arena, policy_source_pack(&source, &error), &source, &error));
    AUTO_POLICY struct policy *policy = policy_load(&source, &error);
    cr_assert_not_null(policy, "%s", error.text);
    cr_assert_str_eq(secret_for(policy, "https://a.test/"), "a");
    cr_assert_str_eq(secret_for(policy, "https://b.test/"), "none");
    cr_assert_str_eq(secret_for(policy, "https://github.com/"), "b");
    cr_assert_str_eq(secret_for(policy, "https://api.openai.com/"), "preset:openai");
}

Test(loader, a_flag_for_reading_narrows_the_files_preset) {
    static const char *const flags[] = {"github", "github:read", "github:READ"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct error error;
        struct policy_source source = {
            .text = SLICE(SECRETS "allow: [{preset: github, secret: b, git: {push: refs/heads/a}}]"),
            .path = "/p.yaml"};
        vector_push(&arena, &source.preset_flags, flags[i]);
        AUTO_POLICY struct policy *policy = policy_load(&source, &error);
        cr_assert_not_null(policy, "%s", error.text);
        cr_assert_str_eq(secret_for(policy, "https://api.github.com/user"), "b");
        cr_assert_eq(judge(policy, "POST", "https://api.github.com/repos/a/b/issues").reason,
                     i ? REASON_METHOD : REASON_NONE);
        cr_assert_eq(judge(policy, "POST", "https://github.com/a/b.git/git-receive-pack").reason,
                     i ? REASON_METHOD : REASON_NONE);
    }
}

Test(loader, methods_narrow_a_preset) {
    AUTO_POLICY struct policy *policy = load("allow: [{preset: github, methods: [POST]}]");
    cr_assert_eq(judge(policy, "POST", "https://api.github.com/").reason, REASON_NONE);
    cr_assert_eq(judge(policy, "GET", "https://api.github.com/").reason, REASON_METHOD);
    cr_assert_eq(judge(policy, "POST", "https://codeload.github.com/").reason, REASON_NO_RULE);
}

Test(loader, the_proxys_memory_has_a_default_and_a_floor) {
    AUTO_POLICY struct policy *usual = load("{}");
    AUTO_POLICY struct policy *least = load("memory: 64M");
    cr_assert(usual->memory == 1 << 30 && least->memory == 64 << 20);
    struct error error;
    cr_assert(!try_load("memory: 67108863", &error) && strstr(error.text, "at least 64M"));
}
