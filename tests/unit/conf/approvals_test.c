#include "conf/policy_edit.h"
#include "tests/unit/conf/load.h"

static enum asking asking_of(const struct policy *policy, const char *method, const char *url) {
    struct verdict verdict = judge(policy, method, url);
    cr_assert_eq(verdict.reason, REASON_NONE, "%s %s", method, url);
    return verdict.rule->asks;
}

static struct policy *load_with_grants(const char *text, const char **grants, size_t count) {
    struct error error;
    struct policy *policy = policy_load(
        &(struct policy_source){.text = slice_of(text), .is_asking = true, .grants = {grants, count}},
        &error);
    cr_assert(policy, "%s", error.text);
    return policy;
}

Test(approvals, the_deciding_rule_says_whether_to_ask) {
    AUTO_POLICY struct policy *policy =
        load("allow: [{url: a.test, ask: true}, {url: a.test/read, methods: GET}, {preset: pypi, ask: yes}]");
    cr_assert_eq(asking_of(policy, "GET", "https://a.test/read/x"), ASK_NEVER);
    cr_assert_eq(asking_of(policy, "POST", "https://a.test/read/x"), ASK_EACH);
    cr_assert_eq(judge(policy, "GET", "https://a.test/read%2F..%2Fwrite").reason, REASON_DOT_SEGMENT);
    cr_assert_eq(judge(policy, "GET", "https://b.test").reason, REASON_NO_RULE);
    vector_each (rule, &policy->main->allow)
        cr_assert((*rule)->asks || !(*rule)->is_from_preset);
}

Test(approvals, what_the_guard_or_a_deny_rule_refuses_is_no_question) {
    AUTO_POLICY struct policy *policy = load("{approvals: {unlisted: ask}, deny: [b.test/x]}");
    static const char *const refused[] = {"http://169.254.169.254/",   "http://metadata.google.internal/",
                                          "http://[::ffff:10.0.0.1]/", "http://localhost/",
                                          "http://a.localhost/",       "http://host-proxy/",
                                          "http://192.52.193.9/",      "https://b.test/X/y",
                                          "http://b.test:81/x"};
    cr_assert_eq(asking_of(policy, "GET", "https://b.test/y"), ASK_UNLISTED);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_assert_neq(judge(policy, "GET", refused[i]).reason, REASON_NONE, "%s", refused[i]);
}

Test(approvals, no_tunnel_is_offered_round_a_rule) {
    AUTO_POLICY struct policy *policy =
        load("{approvals: {unlisted: ask}, allow: ['https://a.test:8443/x'], deny: [b.test/x]}");
    static const struct {
        const char *url;
        bool is_asked;
    } cases[] = {{"tcp://a.test:22", true},
                 {"tcp://a.test:8443"},
                 {"tcp://b.test:22"},
                 {"tcp://c.test:443"},
                 {"tcp://10.0.0.1:22"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        cr_assert_null(url_parse_any(slice_of(cases[i].url), &url));
        cr_assert_eq(verdict_is_unlisted(judge_offline(policy->main->matcher, SLICE("CONNECT"), &url)),
                     cases[i].is_asked, "%s", cases[i].url);
    }
}

Test(approvals, an_answer_covers_its_scope_and_outranks_no_rule) {
    const char *grants[] = {"box  ANY https://a.wild.test", "box  POST https://b.test/x"};
    AUTO_POLICY struct policy *policy =
        load_with_grants("allow: [{url: '*.wild.test/pay', ask: true}]", grants, COUNT_OF(grants));
    struct policy granted = {
        .main = (struct profile *)policy_profile_with_grants(policy, SLICE(""), SLICE("box"))};
    cr_assert_eq(asking_of(&granted, "PUT", "https://a.wild.test/any"), ASK_NEVER);
    cr_assert_eq(asking_of(&granted, "PUT", "https://a.wild.test/pay"), ASK_EACH);
    cr_assert_eq(asking_of(&granted, "PUT", "http://a.wild.test/any"), ASK_UNLISTED);
    cr_assert_eq(asking_of(&granted, "POST", "https://b.test/x?a"), ASK_NEVER);
    cr_assert_eq(asking_of(&granted, "POST", "https://b.test/x/y"), ASK_UNLISTED);
    cr_assert_eq(asking_of(&granted, "PUT", "https://b.test/x"), ASK_UNLISTED);
    cr_assert_eq(asking_of(policy, "PUT", "https://a.wild.test/any"), ASK_UNLISTED);
}

Test(approvals, slips_are_named) {
    static const char *const cases[][2] = {
        {"allow: [{url: a.test, ask: maybe}]", "true"},
        {"deny: [{url: a.test, ask: true}]", "ask"},
        {"allow: [a.test, {url: a.test, ask: true}]", "ties"},
        {"allow: [{url: a.test, git: {ask: [main]}}]", "a ref is written in full"},
        {"allow: [{url: a.test, git: {push: [{ask: true}]}}]", "needs a `ref`"},
        {"allow: [{url: a.test, graphql: {mutations: [{ask: true}]}}]", "needs a `name`"},
        {"approvals: {timeout: 25h}", "at most 24h"},
        {"approvals: {command: 'notify me'}", "no shell"},
        {"approvals: {by: anyone}", "operator"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert_null(try_load(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(strstr(error.text, cases[i][1]), "%s", error.text);
    }
}

Test(policy_edit, a_rule_is_added_in_the_files_own_style) {
    static const char *const cases[][3] = {
        {"", "", "allow:\n  - \"R\"\n"},
        {"", "# only this", "# only this\nallow:\n  - \"R\"\n"},
        {"", "allow:\n- a # note\n", "allow:\n- \"R\"\n- a # note\n"},
        {"",
         "\xef\xbb\xbf"
         "allow:\r\n  - a\r\n",
         "\xef\xbb\xbf"
         "allow:\r\n  - \"R\"\r\n  - a\r\n"},
        {"", "allow: # none\ndeny: a\n", "allow: # none\n  - \"R\"\ndeny: a\n"},
        {"", "allow:\r\n# - a\r\n", "allow:\r\n- \"R\"\r\n# - a\r\n"},
        {"", "allow:\n  # about a\n  - a\n", "allow:\n  - \"R\"\n  # about a\n  - a\n"},
        {"", "allow: [\n  a]\n", "allow: [\"R\",\n  a]\n"},
        {"", "{audit: \u00e9\u00e9, allow: []}", "{audit: \u00e9\u00e9, allow: [\"R\"]}"},
        {"", "# top\ndeny: [a]\n", "# top\nallow:\n  - \"R\"\ndeny: [a]\n"},
        {"", "{}", "{\"allow\": [\"R\"]}"},
        {"p", "allow: [a]\nprofiles:\n  p:\n    deny: b\n",
         "allow: [a]\nprofiles:\n  p:\n    allow:\n      - \"R\"\n    deny: b\n"},
        {"p", "profiles:\n  p:\n  q: {}\n", "profiles:\n  p: {allow: [\"R\"]}\n  q: {}\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct error error;
        struct slice text = slice_of(cases[i][1]);
        cr_assert(policy_text_add_rule(&arena, &text, cases[i][0], "\"R\"", &error), "%s\nin: %s", error.text,
                  cases[i][1]);
        cr_assert_str_eq(text.data, cases[i][2]);
    }
}

Test(policy_edit, no_other_profile_gets_the_rule) {
    static const char *const cases[][2] = {
        {"", "allow: &all [a]\nprofiles: {p: {allow: *all}}"},
        {"p", "allow: &all [a]\nprofiles: {p: {allow: *all}}"},
        {"p", "profiles: {p: &base {allow: [a]}, q: *base}"},
        {"q", "profiles: {p: &base {allow: [a]}, q: {<<: *base}}"},
        {"absent", "profiles: {p: {}}"},
        {"", "[a]"},
        {"", "allow: ["},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        struct slice text = slice_of(cases[i][1]);
        cr_assert_not(policy_text_add_rule(&arena, &text, cases[i][0], "\"R\"", &(struct error){""}), "%s",
                      text.data);
        cr_assert_eq(text.data, cases[i][1]);
    }
}
