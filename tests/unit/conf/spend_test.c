#include "conf/prices.h"
#include "tests/unit/conf/load.h"

Test(spend, amounts_read_as_people_type_them) {
    static const char *const millions[] = {"2000000", "2,000,000", "2_000_000", "2M",
                                           "2 m",     "2000k",     "0.002B"};
    static const char *const unclear[] = {"",    "1.000", "1,5M",    "20,00",       "-1",
                                          "1e6", "2MB",   "1.0005k", "99999999999B"};
    uint64_t amount = 0;
    for (size_t i = 0; i < COUNT_OF(millions); i++)
        cr_assert(tokens_parse(slice_of(millions[i]), &amount) && amount == 2000000, "%s", millions[i]);
    for (size_t i = 0; i < COUNT_OF(unclear); i++)
        cr_assert_not(tokens_parse(slice_of(unclear[i]), &amount), "%s", unclear[i]);
    cr_assert(usd_parse(SLICE("$.25"), &amount) && amount == USD / 4);
    cr_assert_not(usd_parse(SLICE("2,50"), &amount));
    cr_assert_str_eq(usd_format(1).text, "$0.000001");
    cr_assert_str_eq(usd_format((uint64_t)5 * USD).text, "$5.00");
}

Test(spend, periods_follow_the_calendar) {
    const uint64_t thursday = UINT64_C(1709164800000); /* 2024-02-29 */
    cr_assert_eq(period_start(PERIOD_DAY, thursday + PERIOD_DAY - 1), thursday);
    cr_assert_eq(period_start(PERIOD_WEEK, thursday), thursday - 3 * PERIOD_DAY);
    cr_assert_eq(period_start(PERIOD_MONTH, thursday + 5), thursday - 28 * PERIOD_DAY);
    cr_assert_eq(period_start(PERIOD_MONTH, thursday + PERIOD_DAY), thursday + PERIOD_DAY);
    cr_assert_eq(period_seconds_left(PERIOD_MONTH, thursday + 1), 86400);
}

Test(spend, a_budget_that_would_limit_nothing_is_an_error) {
    static const char *const cases[][2] = {
        {"allow: [{url: api.openai.com, budget: {per: day}}]", "needs `tokens`, `usd` or both"},
        {"allow: [{url: api.openai.com, budget: {usd: 0}}]", "above 0"},
        {"allow: [{url: api.openai.com, budget: {usd: 1, per: 1m}}]", "minutes or months"},
        {"allow: [{url: a.test, budget: {usd: 1}}]", "cannot be counted for its `budget`"},
        {"allow: [{url: api.openai.com, tls: passthrough, budget: {usd: 1}}]", "cannot be counted"},
        {"allow: [{url: '*.a.test', budget: {usd: 1}}]", "cannot be counted"},
        {"secrets: {a: {env: A, budget: {usd: 1}}}\nallow: [{url: a.test, secret: a}]",
         "its secret's `budget`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert(!try_load(cases[i][0], &error) && strstr(error.text, cases[i][1]), "%s", cases[i][0]);
    }
    policy_free(load("secrets: {a: {env: A, budget: {usd: 1}}}\n"
                     "allow: [{url: a.test, secret: a, meter: none}, {url: b.test, secret: a, meter: gemini},"
                     " {preset: codex, budget: {tokens: 2M, per: month}}, {preset: aws, budget: {usd: 5}}]"));
}

Test(spend, a_price_is_found_by_the_models_name_and_by_no_other) {
    const struct price *price = price_find(NULL, SLICE("gpt-5"));
    cr_assert(price && price == price_find(NULL, SLICE("gpt-5-2025-08-07")));
    cr_assert(price != price_find(NULL, SLICE("gpt-5-pro")) && !price_find(NULL, SLICE("gpt-5-dearer")));
    struct token_counts counts = {.input = 3000, .cached = 1000, .output = 100};
    cr_assert_eq(price_cost(price, &counts, SLICE("")), 2000 * 1250 + 1000 * 125 + 100 * 10000);
}
