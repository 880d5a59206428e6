#include "conf/load.h"
#include "proxy/common/json.h"
#include "proxy/worker/inspect/inspection.h"
#include "tests/unit/conf/load.h"

static enum reason judge_graphql(const char *document) {
    AUTO_POLICY struct policy *policy = load("allow: {url: a.test, graphql: {mutations: [add, 'like*']}}");
    AUTO_JSON json_t *call = json_pack("{s:s}", "query", document);
    AUTO_BUFFER struct buffer body = {0};
    json_append(&body, call);
    struct field type = {SLICE("Content-Type"), SLICE("application/json"), .kind = FIELD_CONTENT_TYPE};
    struct inspection inspection = {.rules = policy->main->allow.items[0]->body,
                                    .request = &(struct message){.fields = {&type, 1}},
                                    .url = &(struct url){.path = SLICE("/")}};
    cr_assert(inspect(&inspection, buffer_slice(&body), true));
    buffer_free(&inspection.detail);
    return inspection.reason;
}

static void expect_all(enum reason reason, const char *const *documents) {
    for (; *documents; documents++)
        cr_expect_eq(judge_graphql(*documents), reason, "%s", *documents);
}

Test(graphql, passes_queries_and_the_named_mutations) {
    expect_all(
        REASON_NONE,
        (const char *[]){
            "{ mutation { drop } }",
            "query mutation($a: [Int!] = [-1.5e+3]) { ...F } fragment F on Q { drop }",
            "# mutation { drop }\r\n{ a }",
            "{ a(b: \"} mutation { drop } \\\" \u00e9\") }",
            "{ a(b: \"\"\"\n\" } mutation { drop }\"\"\", c: \"\") }",
            "mutation M($a: I = {drop: 1}) @x { drop: add(a: $a) @skip(if: true) { ...F } }",
            "\"\"\"Adds.\"\"\" mutation M(\"its text\" $a: S) { add } \"mutation\" fragment F on Q { drop }",
            "mutation { likePost, __typename }",
            NULL,
        });
}

Test(graphql, finds_a_mutation_wherever_it_stands) {
    expect_all(REASON_GRAPHQL_MUTATION, (const char *[]){
                                            "mutation{drop}",
                                            "\"query\" mutation{drop}",
                                            "mutation { add: drop }",
                                            "mutation { add { a } drop(a: 1) }",
                                            "mutation { add @x drop @y }",
                                            "mutation { add # :\n,drop }",
                                            "mutation { add(a: \"#\\\\\") drop }",
                                            "mutation { Add }",
                                            "query A { a } mutation B($a: I = {b: 1}) { drop }",
                                            NULL,
                                        });
}

Test(graphql, refuses_what_servers_may_read_otherwise) {
    expect_all(REASON_UNREADABLE_BODY, (const char *[]){
                                           "mutation { ...F } fragment F on Mutation { drop }",
                                           "mutation { ... on Mutation { drop } }",
                                           "{ a } #\rmutation { drop }",
                                           "{ a } #\u2028mutation { drop }",
                                           "{ a(b: \"\\u0022\") }",
                                           "{ a(b: \"\"\"\\\"\"\" \"\"\") }",
                                           "Mutation { drop }",
                                           "{ a } \"alone\"",
                                           "\"one\" \"two\" mutation { drop }",
                                           "{ a(b: 1} }",
                                           "mutation { add",
                                           NULL,
                                       });
}

Test(graphql, nests_up_to_its_limit) {
    for (size_t depth = 128; depth <= 129; depth++) {
        char document[2 * 129 + 1] = "";
        memset(document, '{', depth);
        memset(document + depth, '}', depth);
        cr_expect_eq(judge_graphql(document), depth == 128 ? REASON_NONE : REASON_UNREADABLE_BODY);
    }
}

Test(patterns, work_at_their_greatest_length) {
    char pattern[PATTERN_LIMIT + 1] = "";
    memset(pattern, 'a', PATTERN_LIMIT);
    cr_expect(pattern_matches_name(pattern, slice_of(pattern)));
    cr_expect(!pattern_matches_name(pattern, slice_of(pattern + 1)));
    pattern[PATTERN_LIMIT - 1] = '*';
    cr_expect(!pattern_matches_value(pattern, slice_of(pattern)));
}

Test(patterns, keep_a_single_star_within_one_word_of_a_value) {
    cr_expect(pattern_matches_name("refs/heads/a/*", SLICE("refs/heads/a/b/c")));
    cr_expect(!pattern_matches_name("refs/heads/a/*", SLICE("refs/heads/ab")));
    cr_expect(pattern_matches_value("*@a.test", SLICE("ada.l+x@a.test")));
    cr_expect(!pattern_matches_value("*@a.test", SLICE("x@b.test, ada@a.test")));
    cr_expect(!pattern_matches_value("/srv/*", SLICE("/srv/a/b")));
    cr_expect(pattern_matches_value("/srv/**", SLICE("/srv/a/b c")));
    cr_expect(!pattern_matches_value("/srv/**", SLICE("/srv/../etc")));
    cr_expect(pattern_matches_value("**", SLICE("wait...")));
}
