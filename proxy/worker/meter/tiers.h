/* The words of a request or a reply that change a model's price. */
#pragma once

#include "proxy/common/model_call.h"

enum tier_kind {
    TIER_SERVICE,
    TIER_SPEED,
    TIER_REGION,
    TIER_KIND_COUNT,
};

struct tiers {
    char words[TIER_KIND_COUNT][TIER_NAME_SIZE]; /* "" for one that was not named */
};

void tiers_set(struct tiers *tiers, enum tier_kind kind, struct slice word);
/* Leaves out the words for the standard price. What the reply names overrides what was asked for, and a
 * discount counts only if the reply names it. */
void tiers_join(const struct tiers *asked, const struct tiers *given, char joined[TIERS_SIZE]);
