#include "conf/load.h"
#include "tests/unit/conf/load.h"

Test(matcher, hosts_match_whole_and_wildcards_only_below) {
    AUTO_POLICY struct policy *policy = load("allow: [api.one.test, '*.two.test', 'http://three.test:81']");
    static const char *const allowed[] = {"https://API.one.test.:443", "https://a.two.test",
                                          "https://a.b.two.test", "http://three.test:81"};
    static const char *const refused[] = {
        "https://one.test",      "https://x.api.one.test",  "https://api.one.test.x",
        "https://xapi.one.test", "https://two.test",        "https://atwo.test",
        "http://api.one.test",   "http://api.one.test:443", "https://api.one.test:444",
        "https://three.test:81", "http://three.test"};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        cr_assert_eq(judge(policy, "GET", allowed[i]).reason, REASON_NONE, "%s", allowed[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_assert_eq(judge(policy, "GET", refused[i]).reason, REASON_NO_RULE, "%s", refused[i]);
}

Test(matcher, a_rule_may_have_an_encoded_slash) {
    AUTO_POLICY struct policy *policy =
        load("allow: [a.test/projects/team%2Fsite, b.test]\ndeny: [b.test/@scope%2fbad]");
    cr_assert_eq(judge(policy, "GET", "https://a.test/projects/team%2fsite/issues").reason, REASON_NONE);
    cr_assert_eq(judge(policy, "GET", "https://a.test/projects/team/site").reason, REASON_NO_RULE);
    cr_assert_eq(judge(policy, "GET", "https://a.test/projects/team%2Fsite%2Fother").reason, REASON_NO_RULE);
    cr_assert_eq(judge(policy, "GET", "https://b.test/@scope%2fgood").reason, REASON_NONE);
    cr_assert_eq(judge(policy, "GET", "https://b.test/@scope%2Fbad").reason, REASON_DENY_RULE);
    cr_assert_eq(judge(policy, "GET", "https://b.test/%40scope/bad").reason, REASON_DENY_RULE);
}

/* A model that tries every rule in turn. */

enum {
    RULE_COUNT = 8,
    DEPTH = 3,
};

struct model_rule {
    const char *host;
    const char *method; /* "" for any */
    bool is_deny;
    char segments[DEPTH + 1];
};

static const char *const rule_hosts[] = {"*.test", "*.b.test", "a.b.test"}; /* the least specific first */

static char *spell(const char *host, const char *segments) {
    AUTO_BUFFER struct buffer url = {0};
    buffer_append_format(&url, "https://%s", host);
    for (; *segments; segments++)
        buffer_append_format(&url, "/%c", *segments);
    return memory_format("%s", buffer_string(&url));
}

static void random_segments(uint64_t *seed, const char *alphabet, char segments[DEPTH + 1]) {
    memset(segments, 0, DEPTH + 1);
    for (size_t count = random_below(seed, DEPTH + 1); count > 0; count--)
        segments[count - 1] = alphabet[random_below(seed, strlen(alphabet))];
}

/* Returns 0 if the rule does not match. A more specific rule gets a higher number. */
static size_t model_rank(const struct model_rule *rule, const struct model_rule *request) {
    const char *suffix = strstr(request->host, rule->host + 1);
    if ((rule->host[0] == '*' ? !suffix || strcmp(suffix, rule->host + 1) != 0
                              : strcmp(rule->host, request->host) != 0) ||
        (rule->method[0] && strcmp(rule->method, request->method) != 0))
        return 0;
    size_t named = 0;
    for (size_t i = 0; rule->segments[i]; i++) {
        char wanted = rule->segments[i];
        char got = request->segments[i];
        if (!got ||
            (wanted != '*' && (rule->is_deny ? ascii_lower(wanted) != ascii_lower(got) : wanted != got)))
            return 0;
        named = 2 * named + (wanted != '*');
    }
    return 1000 * (strlen(rule->host) + (rule->host[0] != '*')) + 100 * strlen(rule->segments) + named;
}

static const struct model_rule *model_judge(const struct model_rule *rules,
                                            const struct model_rule *request) {
    const struct model_rule *best = NULL;
    for (const struct model_rule *rule = rules; rule < rules + RULE_COUNT; rule++) {
        size_t rank = model_rank(rule, request);
        if (rank && rule->is_deny)
            return NULL;
        if (rank > (best ? model_rank(best, request) : 0))
            best = rule;
    }
    return best;
}

static struct policy *random_policy(uint64_t *seed, struct model_rule *rules) {
    static const char *const methods[] = {"", "", "GET", "PUT"};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < RULE_COUNT; i++) {
        rules[i] = (struct model_rule){random_choice(seed, rule_hosts), random_choice(seed, methods),
                                       i >= RULE_COUNT - 2};
        random_segments(seed, "abA*", rules[i].segments);
        AUTO_FREE char *url = spell(rules[i].host, rules[i].segments);
        buffer_append_format(&text, "%s- {url: '%s'%s%s}\n",
                             i == 0 ? "allow:\n" : (i == RULE_COUNT - 2 ? "deny:\n" : ""), url,
                             rules[i].method[0] ? ", methods: " : "", rules[i].method);
    }
    return load(buffer_string(&text));
}

Test(matcher, agrees_with_a_naive_model) {
    static const char *const hosts[] = {"a.b.test", "c.b.test", "b.test", "test"};
    uint64_t seed = 4;
    size_t allowed = 0;
    for (int round = 0; round < 400; round++) {
        struct model_rule rules[RULE_COUNT];
        AUTO_POLICY struct policy *policy = random_policy(&seed, rules);
        for (int attempt = 0; attempt < 50; attempt++) {
            struct model_rule request = {random_choice(&seed, hosts), attempt % 2 ? "GET" : "PUT"};
            random_segments(&seed, "abA", request.segments);
            AUTO_FREE char *url = spell(request.host, request.segments);
            const struct model_rule *expected = model_judge(rules, &request);
            AUTO_FREE char *expected_url = expected ? spell(expected->host, expected->segments) : NULL;
            struct verdict verdict = judge(policy, request.method, url);
            if (expected ? verdict.reason || strcmp(verdict.rule->url, expected_url) != 0 : !verdict.reason)
                cr_assert_fail("round %d: %s %s", round, request.method, url);
            allowed += expected != NULL;
        }
    }
    cr_assert_gt(allowed, 2000);
}

Test(matcher, no_spelling_of_a_denied_path_passes) {
    static const char *const separators[] = {"/",   "//",  "%2F",   "%2f/",  "\\",
                                             "%5c", ";p/", "%3Bp/", "%252F", "/;/"};
    static const char *const names[] = {"keys", "KEYS", "%6beys", "%256Beys"};
    static const char *const endings[] = {"", "/", "/1", ";x", "%3Fx", "%23", "%2F1", "?q"};
    AUTO_POLICY struct policy *guarded = load("allow: [a.test]\ndeny: ['a.test/repos/*/keys']");
    AUTO_POLICY struct policy *open = load("allow: [a.test]");
    uint64_t seed = 5;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE char *url = memory_format(
            "https://a.test/repos%ssite%s%s%s", random_choice(&seed, separators),
            random_choice(&seed, separators), random_choice(&seed, names), random_choice(&seed, endings));
        if (judge(open, "GET", url).reason || judge(guarded, "GET", url).reason != REASON_DENY_RULE)
            cr_assert_fail("%s", url);
    }
}

static char *repeat(struct arena *arena, const char *text, size_t count) {
    char *made = arena_new(arena, strlen(text) * count + 1);
    for (char *end = made; count--;)
        end = stpcpy(end, text);
    return made;
}

Test(matcher, each_limit_holds_at_exactly_its_value) {
    AUTO_ARENA struct arena arena = {0};
    const char *rules = "'*.a'";
    for (size_t labels = 1; labels < HOST_LIMIT / 2; labels++)
        rules = arena_format(&arena, "%s, '*.%sa'", rules, repeat(&arena, "a.", labels));
    const char *host = arena_format(&arena, "%sa", repeat(&arena, "a.", HOST_LIMIT / 2));
    const char *deepest = repeat(&arena, "/s", RULE_SEGMENT_LIMIT);
    AUTO_POLICY struct policy *policy =
        load(arena_format(&arena, "allow: [%s, %s, b.test]\ndeny: b.test%s", rules, host, deepest));
    const struct {
        const char *start;
        const char *filling;
        enum reason reason;
    } rows[] = {
        {"https://", host, REASON_NONE},
        {"https://a", host, REASON_MALFORMED},
        {"https://b.test", deepest, REASON_DENY_RULE},
        {"https://b.test/.", repeat(&arena, "x", URL_LIMIT - 2), REASON_NONE},
        {"https://b.test/.", repeat(&arena, "x", URL_LIMIT - 1), REASON_MALFORMED},
        {"https://b.test/x", repeat(&arena, "/.", URL_LIMIT / 2 - 1), REASON_DOT_SEGMENT},
        {"https://b.test/?_method=", repeat(&arena, "%41", METHOD_LIMIT), REASON_NONE},
        {"https://b.test/?_method=", repeat(&arena, "%41", METHOD_LIMIT + 1), REASON_METHOD_OVERRIDE},
        {"https://b.test/?_method=", repeat(&arena, "A", 100), REASON_METHOD_OVERRIDE},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        cr_expect_eq(
            judge(policy, "GET", arena_format(&arena, "%s%s", rows[i].start, rows[i].filling)).reason,
            rows[i].reason, "row %zu", i);
    const char *longest = repeat(&arena, "p", PATTERN_LIMIT);
    cr_assert(pattern_matches_name(longest, slice_of(longest)));
    cr_assert_not(pattern_matches_name(longest, slice_of(repeat(&arena, "p", PATTERN_LIMIT + 1))));
}
