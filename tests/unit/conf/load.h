#pragma once

#include "conf/judging/judge.h"
#include "conf/load.h"
#include "tests/unit/support.h"

static inline struct policy *try_load(const char *text, struct error *error) {
    return policy_load(
        &(struct policy_source){
            .path = "/etc/cp/p.yaml", .name = "p.yaml", .home = "/home/u", .text = slice_of(text)},
        error);
}

static inline struct policy *load(const char *text) {
    struct error error;
    struct policy *policy = try_load(text, &error);
    if (!policy)
        cr_assert_fail("%s\nin: %s", error.text, text);
    return policy;
}

static inline struct verdict judge(const struct policy *policy, const char *method, const char *text) {
    struct url url;
    if (url_parse(slice_of(text), &url))
        return (struct verdict){REASON_MALFORMED};
    return judge_request(policy->main->matcher, slice_of(method), &url, NULL, 0);
}
