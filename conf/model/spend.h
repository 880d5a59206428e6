/* Tokens and money: the APIs whose usage can be read, and the limits on it. */
#pragma once

#include "base/slice.h"
#include "base/units.h"
#include "base/url.h"

#define TOKENS_EXPECTED "a number of tokens such as 50000, 200k or 1.5M"
#define USD_EXPECTED "an amount of dollars above 0, such as 5 or 0.25"

enum {
    USD = 1000000000 /* money is counted in billionths of a dollar */
};

/* No count or sum goes past this, so a few of them can be added without overflow. */
#define SPEND_MOST (UINT64_C(1) << 60)

struct spend {
    uint64_t tokens;
    uint64_t usd;
};

/* Periods are counted in UTC from 1970, except that a week starts on Monday and a month is the calendar's. */
#define PERIOD_HOUR UINT64_C(3600000)
#define PERIOD_DAY (24 * PERIOD_HOUR)
#define PERIOD_WEEK (7 * PERIOD_DAY)
#define PERIOD_MONTH UINT64_MAX

/* A `budget`. A zeroed one limits nothing. */
struct spending_limit {
    struct spend most; /* 0 for a measure that is not limited */
    uint64_t period;   /* milliseconds, PERIOD_MONTH, or 0 if it never starts afresh */
};

enum meter {
    METER_UNSET,
    METER_NONE,
    METER_OPENAI,
    METER_ANTHROPIC,
    METER_GEMINI,
    METER_BEDROCK,
};

extern const char *const meter_names[]; /* from METER_NONE on; it ends with NULL */

/* The meter that a rule sets or, if it sets none, the one that a vendor's own host needs. */
enum meter meter_for(enum meter of_rule, const struct host *host);
bool meter_has_vendor_below(const char *domain); /* such as ".amazonaws.com" */

static inline bool spend_is_any(struct spend spend) {
    return spend.tokens || spend.usd;
}

static inline bool spend_fits(struct spend amount, struct spend room) {
    return amount.tokens <= room.tokens && amount.usd <= room.usd;
}

static inline uint64_t spend_sum(uint64_t a, uint64_t b) {
    return a >= SPEND_MOST || b >= SPEND_MOST - a ? SPEND_MOST : a + b;
}

static inline uint64_t spend_difference(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static inline uint64_t spend_product(uint64_t a, uint64_t b) {
    return b && a > SPEND_MOST / b ? SPEND_MOST : a * b;
}

bool tokens_parse(struct slice text, uint64_t *tokens); /* k is a thousand, M a million and B a billion */
bool usd_parse(struct slice text, uint64_t *usd);

struct units_text tokens_format(uint64_t tokens); /* "12,345" */
struct units_text usd_format(uint64_t usd);       /* "$0.0123", rounded up */
struct units_text usd_format_exact(uint64_t usd); /* "0.012250125", a JSON number */
struct units_text period_format(uint64_t period); /* " a day", " in each 90 s", or "" */

/* Times are milliseconds since 1970. Period 0 starts at 0. */
uint64_t period_start(uint64_t period, uint64_t time);
uint64_t period_seconds_left(uint64_t period, uint64_t time); /* rounded up; not for period 0 */
