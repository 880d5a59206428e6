#include "conf/model/price.h"

#include <sys/param.h>

typedef unsigned __int128 wide;

static const struct tier *find_tier(const struct price *price, struct slice name) {
    for (size_t i = 0; i < TIER_LIMIT; i++)
        if (slice_equals(name, slice_of(price->tiers[i].name)))
            return &price->tiers[i];
    return NULL;
}

struct slice price_find_unknown_tier(const struct price *price, struct slice tiers) {
    struct slice name = slice_take_word(&tiers, " ");
    while (name.length && find_tier(price, name))
        name = slice_take_word(&tiers, " ");
    return name;
}

static wide divide_up(wide amount, uint64_t divisor) {
    return (amount + divisor - 1) / divisor;
}

static wide take(uint64_t *left, uint64_t count, uint64_t rate) {
    count = MIN(count, *left);
    *left -= count;
    return (wide)count * rate;
}

static uint64_t cost(const struct price *price, const struct token_counts *counts, struct slice tiers,
                     uint64_t least_multiplier) {
    uint64_t left = MIN(counts->input, TOKEN_COUNT_MOST);
    wide input = take(&left, counts->cache_write_1h, price->cache_write_1h);
    input += take(&left, spend_difference(counts->cache_write, counts->cache_write_1h), price->cache_write);
    input += take(&left, counts->cached, price->cached);
    input += (wide)left * price->input;
    wide output = (wide)MIN(counts->output, TOKEN_COUNT_MOST) * price->output;

    const struct long_input *dearer = &price->long_input;
    bool is_long = dearer->above && counts->input > dearer->above;
    wide total = is_long ? divide_up(input * dearer->input + output * dearer->output, 1000) : input + output;
    for (struct slice name; (name = slice_take_word(&tiers, " ")).length;) {
        const struct tier *tier = find_tier(price, name);
        total = divide_up(MIN(total, (wide)1 << 100) * MAX(tier ? tier->multiplier : 1000, least_multiplier),
                          1000);
    }
    total = divide_up(total, 1000000) + divide_up((wide)counts->searches * price->search, 1000);
    return (uint64_t)MIN(total, SPEND_MOST);
}

uint64_t price_cost(const struct price *price, const struct token_counts *counts, struct slice tiers) {
    return cost(price, counts, tiers, 0);
}

uint64_t price_highest_cost(const struct price *price, const struct token_counts *counts, struct slice tiers,
                            bool may_cache_long) {
    struct price dearest = *price;
    dearest.input = MAX(MAX(price->input, price->cached),
                        MAX(price->cache_write, may_cache_long ? price->cache_write_1h : 0));
    return cost(&dearest, counts, tiers, 1000);
}
