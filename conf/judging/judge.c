#include "conf/judging/judge.h"

#include "conf/judging/guard.h"

enum {
    OVERRIDE_SIZE_LIMIT = 100
};

struct override {
    char text[OVERRIDE_SIZE_LIMIT];
    size_t length;
    bool is_doubtful; /* an override is not a valid method, or two of them differ */
};

static void note_override(struct override *override, struct slice value) {
    char text[OVERRIDE_SIZE_LIMIT];
    if (!value.length)
        return;
    struct slice method = {
        text, slice_to_string(value, text, sizeof text) ? percent_decode(text, value.length) : 0};
    ascii_make_upper(text, method.length);
    if (!method_is_valid(method) ||
        (override->length && !slice_equals(method, (struct slice){override->text, override->length})))
        override->is_doubtful = true;
    memcpy(override->text, text, method.length);
    override->length = method.length;
}

struct verdict judge_request(const struct matcher *matcher, struct slice method, const struct url *url,
                             const struct slice *overrides, size_t override_count) {
    struct verdict verdict = matcher_judge(matcher, method, url);
    if (verdict.reason)
        return verdict;
    struct override override = {0};
    for (size_t i = 0; i < override_count; i++)
        note_override(&override, overrides[i]);
    struct slice query = url->query;
    for (struct query_item item; query_next(&query, &item);)
        if (query_item_is(&item, SLICE("_method")))
            note_override(&override, item.value);
    if (override.is_doubtful)
        return (struct verdict){REASON_METHOD_OVERRIDE, verdict.rule};
    if (!override.length)
        return verdict;

    struct verdict other = matcher_judge(matcher, (struct slice){override.text, override.length}, url);
    if (other.reason == REASON_DENY_RULE || other.reason == REASON_WITHHELD)
        return other;
    if (other.reason || !rules_treat_alike(other.rule, verdict.rule) || verdict.rule->body ||
        verdict.rule->asks)
        verdict.reason = REASON_METHOD_OVERRIDE;
    return verdict;
}

struct verdict judge_offline(const struct matcher *matcher, struct slice method, const struct url *url) {
    struct verdict verdict = matcher_judge_tunnel(matcher, &url->origin);
    if (verdict.reason == REASON_NO_RULE && url->origin.scheme != SCHEME_TCP)
        verdict = judge_request(matcher, method, url, NULL, 0);
    else if (verdict.reason == REASON_NO_RULE)
        verdict = matcher_judge_unlisted_tunnel(matcher, &url->origin);
    if (!verdict.reason && url->origin.host.is_address)
        verdict.reason = guard_judge(verdict.rule, url->origin.scheme, &url->origin.host.address, false);
    return verdict;
}
