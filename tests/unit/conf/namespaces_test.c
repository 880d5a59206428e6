#include "tests/unit/conf/load.h"

static const char *bound_to(const struct policy *policy, const char *namespace) {
    const struct profile *profile = policy_profile_for_namespace(policy, slice_of(namespace));
    return profile ? profile->name : "(none)";
}

Test(namespaces, the_most_exact_entry_chooses_the_profile) {
    AUTO_POLICY struct policy *policy = load("{namespaces: default, profiles: {wide: {namespaces: [team-*]}, "
                                             "narrow: {namespaces: [team-a, team-ci-*]}}}");
    static const char *const cases[][2] = {
        {"default", ""},         {"team-a", "narrow"},   {"team-ab", "wide"}, {"team-", "wide"},
        {"team-ci-7", "narrow"}, {"defaults", "(none)"}, {"team", "(none)"},  {"my-team-a", "(none)"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(bound_to(policy, cases[i][0]), cases[i][1], "%s", cases[i][0]);
}

Test(namespaces, none_is_bound_unless_the_policy_says_so) {
    AUTO_POLICY struct policy *plain = load("{allow: [a.test]}");
    AUTO_POLICY struct policy *open = load("{namespaces: ['*'], profiles: {a: {namespaces: [a]}}}");
    cr_assert_str_eq(bound_to(plain, "default"), "(none)");
    cr_assert_str_eq(bound_to(open, "default"), "");
    cr_assert_str_eq(bound_to(open, "a"), "a");
}

Test(namespaces, a_grant_does_not_bind_its_profile_again) {
    struct error error;
    AUTO_POLICY struct policy *policy =
        policy_load(&(struct policy_source){.text = SLICE("{profiles: {a: {namespaces: [one]}}}"),
                                            .grants = {(const char *[]){"box a https://b.test"}, 1}},
                    &error);
    cr_assert(policy, "%s", error.text);
    cr_assert_str_eq(bound_to(policy, "one"), "a");
}

Test(namespaces, mistakes_are_named) {
    static const char *const cases[][2] = {
        {"{namespaces: [a], profiles: {p: {namespaces: [a]}}}", "'a' is bound twice; the top level has it"},
        {"{profiles: {p: {namespaces: [a*]}, q: {namespaces: [a*]}}}", "the profile p has it already"},
        {"{namespaces: [Team]}", "'Team' is no namespace's name"},
        {"{namespaces: [a*b]}", "a * only at the end"},
        {"{namespaces: [a/b]}", "is no namespace's name"},
        {"{namespaces: [a234567890123456789012345678901234567890123456789012345678901234]}", "at most 63"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert_null(try_load(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(strstr(error.text, cases[i][1]), "%s", error.text);
    }
}
