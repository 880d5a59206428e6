/* What a model costs. */
#pragma once

#include "base/memory.h"
#include "conf/model/spend.h"

enum {
    PRICE_MOST_USD = 1000000, /* with these two, a cost cannot overflow while it is worked out */
    MULTIPLIER_MOST = 1000,
    TIER_LIMIT = 8,
    TIER_NAME_SIZE = 24,
};

#define TOKEN_COUNT_MOST (UINT64_C(1) << 40)

/* What one call used. */
struct token_counts {
    uint64_t input;          /* all of it, with the next two */
    uint64_t cached;         /* read from the cache */
    uint64_t cache_write;    /* with the next one */
    uint64_t cache_write_1h; /* kept for an hour */
    uint64_t output;         /* with the reasoning */
    uint64_t searches;
};

/* It has no pointers, so a copy outlasts a reload. Multipliers are in thousandths. */
struct price {
    /* For a million tokens. */
    uint64_t input;
    uint64_t cached;
    uint64_t cache_write;
    uint64_t cache_write_1h;
    uint64_t output;
    uint64_t search; /* for a thousand */

    /* In tokens; 0 if the file does not say. */
    uint64_t context;
    uint64_t max_output;
    uint64_t image;

    struct long_input {
        uint64_t above; /* 0 if a long input costs no more */
        uint64_t input;
        uint64_t output;
    } long_input;
    struct tier {
        char name[TIER_NAME_SIZE];
        uint64_t multiplier;
    } tiers[TIER_LIMIT];
};

/* `tiers` is words with spaces between them. Returns the first that has no multiplier, or an empty slice. */
struct slice price_find_unknown_tier(const struct price *price, struct slice tiers);

/* Rounded up. An unknown tier counts as the standard one. */
uint64_t price_cost(const struct price *price, const struct token_counts *counts, struct slice tiers);

/* The same, for a call that may yet get the dearest treatment that it could. */
uint64_t price_highest_cost(const struct price *price, const struct token_counts *counts, struct slice tiers,
                            bool may_cache_long);
