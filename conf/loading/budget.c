#include "conf/loading/budget.h"

#include "base/system.h"
#include "conf/judging/rule_url.h"
#include "conf/loading/values.h"

bool read_tokens(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) && ((tokens_parse(slice_of(node->text), slot) && *(uint64_t *)slot) ||
                                         reject(loader, node, "'%s' is not " TOKENS_EXPECTED, node->text));
}

static bool read_usd(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) && ((usd_parse(slice_of(node->text), slot) && *(uint64_t *)slot) ||
                                         reject(loader, node, "'%s' is not " USD_EXPECTED, node->text));
}

static bool read_period(struct loader *loader, const struct node *node, void *slot) {
    uint64_t *period = slot;
    if (!expect_text(loader, node))
        return false;
    struct slice text = slice_of(node->text);
    if (slice_equals_any_case(text, SLICE("daily")))
        text = SLICE("day");
    else if (slice_ends_with(text, SLICE("ly")))
        text.length -= 2;
    if (slice_equals_any_case(text, SLICE("month")))
        *period = PERIOD_MONTH;
    else if (slice_equals_any_case(text, SLICE("week")))
        *period = PERIOD_WEEK;
    else if (slice_equals(text, SLICE("1m")) || slice_has(text, 'M') || slice_equals(text, SLICE("m")))
        return reject(loader, node, "'%s' could be minutes or months; write minute or month", node->text);
    else if (!text.length || ascii_is_digit(text.data[text.length - 1]) || !period_parse(text, period) ||
             *period % SECONDS || *period > 366 * PERIOD_DAY)
        return reject(loader, node,
                      "'%s' is not hour, day, week, month, or a period such as 12h, from 1s to 366d",
                      node->text);
    return true;
}

static const struct key budget_keys[] = {
    {"tokens", read_tokens, offsetof(struct spending_limit, most.tokens)},
    {"usd", read_usd, offsetof(struct spending_limit, most.usd)},
    {"per", read_period, offsetof(struct spending_limit, period)},
    {0},
};
const struct shape budget_shape = {SHAPE_MAPPING, budget_keys};

bool read_budget(struct loader *loader, const struct node *node, void *slot) {
    const struct spending_limit *limit = slot;
    return read_mapping(loader, node, "a budget", budget_keys, slot) &&
           (spend_is_any(limit->most) || reject(loader, node, "a budget needs `tokens`, `usd` or both"));
}

bool read_meter(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, meter_names, &index);
    *(enum meter *)slot = METER_NONE + index;
    return is_read;
}

static bool is_metered(struct loader *loader, const struct rule *rule) {
    struct rule copy = *rule;
    struct rule_url parsed;
    return !rule_url_parse(&loader->scratch, &copy, RULE_ALLOW, &parsed) && !rule->is_passthrough &&
           parsed.url.origin.scheme != SCHEME_TCP &&
           (meter_for(rule->meter, &parsed.url.origin.host) > METER_NONE ||
            (!rule->meter && parsed.is_wildcard && meter_has_vendor_below(parsed.url.origin.host.name + 1)));
}

bool budget_check_rules(struct loader *loader, const struct node *node, size_t first) {
    const rule_vector *rules = &loader->profile->allow;
    const char *needs = NULL;
    for (size_t i = first; i < rules->count && !needs; i++) {
        const struct rule *rule = rules->items[i];
        if (rule_has_own_budget(rule))
            needs = "its `budget`";
        else if (rule->meter != METER_NONE && rule_has_budget(rule))
            needs = "its secret's `budget`";
        else if (rule->meter > METER_NONE)
            needs = "its `meter`";
    }
    for (size_t i = first; needs && i < rules->count; i++)
        if (is_metered(loader, rules->items[i]))
            return true;
    return !needs || reject(loader, node,
                            "this rule's calls cannot be counted for %s; that takes a model API that is no "
                            "tunnel, and `meter: openai`, anthropic, gemini or bedrock",
                            needs);
}

bool secrets_have_same_source(const struct secret *a, const struct secret *b) {
    if (a->kind == b->kind && a->field && b->field && strcmp(a->field, b->field) != 0)
        return false;
    vector_each (ours, &a->variables)
        vector_each (theirs, &b->variables)
            if (strcmp(*ours, *theirs) == 0)
                return true;
    return a->kind == b->kind && !a->field == !b->field &&
           (a->file ? b->file && strcmp(a->file, b->file) == 0
                    : a->source && b->source && strcmp(a->source, b->source) == 0);
}

void budget_share_among_secrets(const struct policy *policy) {
    vector_each (limited, &policy->secrets)
        for (size_t i = 0; spend_is_any((*limited)->quota.budget.most) && i < policy->secrets.count; i++) {
            struct secret *other = policy->secrets.items[i];
            if (!spend_is_any(other->quota.budget.most) && secrets_have_same_source(*limited, other))
                other->quota.budget = (*limited)->quota.budget;
        }
}
