#include "conf/judging/policy_test.h"

#include "conf/judging/judge.h"

bool policy_test_run(const struct policy *policy, const struct policy_test *test, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct url url;
    url_parse_any(slice_of(test->url), &url);
    struct verdict verdict =
        judge_offline(policy_profile(policy, slice_of(test->profile))->matcher, slice_of(test->method), &url);
    const char *secret =
        !verdict.reason && verdict.rule->credential ? verdict.rule->credential->secret->name : "none";
    enum expectation outcome = verdict.reason ? EXPECT_DENY : verdict.rule->asks ? EXPECT_ASK : EXPECT_ALLOW;
    if (test->expects == outcome && (!test->secret || strcmp(test->secret, secret) == 0))
        return true;
    const char *found = verdict.reason
                            ? arena_format(&arena, "refused: %s", reasons[verdict.reason].cause)
                            : arena_format(&arena, "%s, with the secret %s",
                                           outcome == EXPECT_ASK ? "asked about" : "allowed", secret);
    return fail(error, "%s: the test fails: %s %s is %s%s", place_format(&arena, &test->place), test->method,
                test->url, found,
                verdict.rule && verdict.rule->place.line
                    ? arena_format(&arena, " (the rule on line %u)", verdict.rule->place.line)
                    : "");
}
