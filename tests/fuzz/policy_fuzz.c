/* A policy is either refused with a cause, or the worker builds the same policy from what the keeper passes
 * on. A policy that loads refuses what its deny rules name. */
#include "conf/judging/judge.h"
#include "conf/load.h"
#include "conf/policy_edit.h"
#include "tests/fuzz/fuzz.h"

static struct policy *pass_on(struct arena *arena, struct slice text) {
    struct error error;
    struct policy_source source = {
        .path = "/absent/p.yaml", .name = "p.yaml", .home = "/absent", .text = text, .has_findings = true};
    AUTO_CLOSE int packed = policy_source_pack(&source, &error);
    assert(packed >= 0 && policy_source_unpack(arena, packed, &source, &error));
    return policy_load(&source, &error);
}

static enum reason judge(const struct profile *profile, const struct rule *rule) {
    struct url url;
    if (url_parse_any(slice_of(rule->url), &url))
        return REASON_MALFORMED;
    struct slice method = slice_of(rule->methods.count ? rule->methods.items[0] : "GET");
    return judge_offline(profile->matcher, method, &url).reason;
}

static void check_profile(const struct profile *profile, const struct profile *copy) {
    assert(strcmp(profile->name, copy->name) == 0);
    assert(profile->allow.count == copy->allow.count && profile->deny.count == copy->deny.count);
    vector_each (rule, &profile->allow)
        assert(judge(profile, *rule) == judge(copy, *rule));
    vector_each (rule, &profile->deny)
        assert(judge(profile, *rule) != REASON_NONE);
}

/* A rule is either refused, or it is the one change that the policy's text gets. */
static void check_edit(struct arena *arena, const struct policy *policy, struct slice text) {
    struct error error;
    if (!policy_text_add_rule(arena, &text, "", "\"https://added.invalid:7\"", &error))
        return;
    AUTO_POLICY struct policy *edited = fuzz_load_policy(text, &error);
    for (size_t i = 0; edited && i < policy->profiles.count; i++)
        assert(edited->profiles.items[i]->allow.count == policy->profiles.items[i]->allow.count + !i);
}

void fuzz(struct slice input) {
    struct error error = {0};
    AUTO_ARENA struct arena arena = {0};
    AUTO_POLICY struct policy *policy = fuzz_load_policy(input, &error);
    if (!policy) {
        assert(error.text[0]);
        return;
    }
    check_edit(&arena, policy, input);
    AUTO_POLICY struct policy *copy = pass_on(&arena, input);
    assert(copy && copy->profiles.count == policy->profiles.count);
    assert(copy->credentials.count == policy->credentials.count);
    for (size_t i = 0; i < policy->profiles.count; i++)
        check_profile(policy->profiles.items[i], copy->profiles.items[i]);
}
