#include "conf/load.h"
#include "proxy/worker/exchange/advice.h"
#include "tests/unit/conf/load.h"

static void check(const struct policy *policy, const char *text, const char *rule, const char *words) {
    struct url url;
    cr_assert_null(url_parse(slice_of(text), &url));
    AUTO_ADVICE struct advice advice = {0};
    advice_compose(&advice, &(struct tenant){.profile = policy->main},
                   &(struct attempt){.method = SLICE("GET"), .url = &url}, REASON_NO_RULE, NULL);
    cr_assert_str_eq(buffer_string(&advice.rule), rule);
    cr_assert_not_null(strstr(buffer_string(&advice.why), words), "%s", text);
}

Test(advice, no_rule_is_suggested_for_a_metadata_service) {
    AUTO_POLICY struct policy *policy = load("allow: [https://a.test/v1]");
    check(policy, "http://b.test/x", "http://b.test", "no rule allows it");
    check(policy, "https://a.test/v2/x", "https://a.test/v2/x", "no rule allows it");
    check(policy, "http://169.254.169.254/x", "", "none can");
    check(policy, "http://[fd00:ec2::254]/x", "", "none can");
    check(policy, "http://metadata.google.internal/x", "", "none can");
}
