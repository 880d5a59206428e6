#include "conf/model/rule.h"

bool method_is_valid(struct slice method) {
    for (size_t i = 0; i < method.length; i++)
        if ((method.data[i] < 'A' || method.data[i] > 'Z') && method.data[i] != '-' && method.data[i] != '_')
            return false;
    return method.length > 0 && method.length <= METHOD_LIMIT;
}

bool rule_has_method(const struct rule *rule, struct slice method) {
    vector_each (listed, &rule->methods)
        if (slice_equals(method, slice_of(*listed)))
            return true;
    return rule->methods.count == 0;
}

size_t rule_list_secrets(const struct rule *rule, const struct secret *secrets[RULE_SECRET_LIMIT]) {
    const struct credential *credentials[] = {rule->credential, rule->certificate};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(credentials); i++)
        for (size_t part = 0; credentials[i] && part < PART_COUNT; part++)
            if (credentials[i]->auth.parts[part])
                secrets[count++] = credentials[i]->auth.parts[part];
    return count;
}

bool rule_has_own_budget(const struct rule *rule) {
    return rule->quota && spend_is_any(rule->quota->budget.most);
}

bool rule_has_budget(const struct rule *rule) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    for (size_t count = rule_list_secrets(rule, secrets); count--;)
        if (spend_is_any(secrets[count]->quota.budget.most))
            return true;
    return rule_has_own_budget(rule);
}

static bool check_bodies_alike(const struct rule *a, const struct rule *b) {
    return a->body == b->body || (a->body && b->body && strcmp(a->body->text, b->body->text) == 0);
}

bool rules_treat_alike(const struct rule *a, const struct rule *b) {
    return a->credential == b->credential && a->certificate == b->certificate && a->quota == b->quota &&
           a->meter == b->meter && a->asks == b->asks && check_bodies_alike(a, b);
}

bool rule_may_ask(const struct rule *rule) {
    return rule->asks || body_rules_ask(rule->body);
}

bool rule_asks_as_much(const struct rule *rule, const struct rule *other) {
    return rule->asks || (!other->asks && check_bodies_alike(rule, other));
}

bool rule_only_allows(const struct rule *rule) {
    return rules_treat_alike(rule, &(struct rule){0});
}

bool rule_binds_layers(const struct rule *rule) {
    return !rule_only_allows(rule) || rule->refuses_websocket || rule->addresses.count;
}

/* A later release may give a preset a rule that a policy has too, and that policy must still load. So a
 * policy's rule that only allows gives way to the preset's, and one that says more wins. The exception is a
 * rule with limits and no secret where the preset's rule has a key: neither wins, and the tie is reported,
 * since the limits were most likely meant for the preset. */
bool rule_outranks(const struct rule *rule, const struct rule *other) {
    if (rule->layer != other->layer && layer_is_added(rule->layer))
        return rule->layer > other->layer && !rule_binds_layers(other) && rule_binds_layers(rule);
    if (rule->is_from_preset == other->is_from_preset || rule->defers_to_earlier)
        return false;
    const struct rule *own = rule->is_from_preset ? other : rule;
    if (rule_only_allows(own) && !own->addresses.count)
        return rule != own;
    return rule == own && (own->credential || own->certificate || !other->credential);
}

void rule_permit_private_addresses(struct arena *arena, struct rule *rule) {
    static const struct range ranges[] = {
        RANGE_V4(10, 0, 0, 0, 8),    RANGE_V4(172, 16, 0, 0, 12), RANGE_V4(192, 168, 0, 0, 16),
        RANGE_V4(100, 64, 0, 0, 10), RANGE_V6(7, 0xfc),
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        vector_push(arena, &rule->addresses, ranges[i]);
}
