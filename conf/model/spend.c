#include "conf/model/spend.h"

#include "base/memory.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

const char *const meter_names[] = {"none", "openai", "anthropic", "gemini", "bedrock", NULL};

static const struct {
    const char *pattern;
    enum meter meter;
} vendors[] = {
    {"api.openai.com", METER_OPENAI},
    {"*.api.openai.com", METER_OPENAI},
    {"*.openai.azure.com", METER_OPENAI},
    {"*.services.ai.azure.com", METER_OPENAI},
    {"*.cognitiveservices.azure.com", METER_OPENAI},
    {"api.anthropic.com", METER_ANTHROPIC},
    {"generativelanguage.googleapis.com", METER_GEMINI},
    {"*aiplatform.googleapis.com", METER_GEMINI},
    {"bedrock-runtime.*.amazonaws.com", METER_BEDROCK},
    {"bedrock-runtime-fips.*.amazonaws.com", METER_BEDROCK},
    {"bedrock-agent-runtime.*.amazonaws.com", METER_BEDROCK},
    {"*.bedrock-runtime.*.vpce.amazonaws.com", METER_BEDROCK},
    {"bedrock.*.amazonaws.com", METER_BEDROCK},
    {"bedrock-mantle.*.api.aws", METER_BEDROCK},
};

bool meter_has_vendor_below(const char *domain) {
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (slice_ends_with(slice_of(vendors[i].pattern), slice_of(domain)))
            return true;
    return false;
}

enum meter meter_for(enum meter of_rule, const struct host *host) {
    /* Every request comes by here, and few are for a name with one of these. */
    if (of_rule ||
        !(strstr(host->name, "api") || strstr(host->name, ".azure.") || strstr(host->name, "bedrock")))
        return of_rule;
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (fnmatch(vendors[i].pattern, host->name, 0) == 0)
            return vendors[i].meter;
    return METER_UNSET;
}

/* Reads DIGITS[.DIGITS] times `unit`, which must come to a whole number. */
static bool parse_decimal(struct slice text, uint64_t unit, uint64_t *amount) {
    struct slice whole = slice_take_until(&text, '.');
    *amount = 0;
    if ((whole.length || !text.length) && !slice_to_number(whole, SPEND_MOST / unit - 1, amount))
        return false;
    *amount *= unit;
    for (size_t i = 0; i < text.length; i++) {
        unit /= 10;
        if (!ascii_is_digit(text.data[i]) || (!unit && text.data[i] != '0'))
            return false;
        *amount += (uint64_t)(text.data[i] - '0') * unit;
    }
    return true;
}

/* Takes out the marks of "2,000,000" and "2_000_000". Any other comma stays, since it may be a decimal one.
 */
static struct slice ungroup(struct slice text, struct units_text *storage) {
    size_t length = 0;
    if (text.length > sizeof storage->text)
        return text;
    for (size_t i = 0; i < text.length; i++)
        if (!i || (text.length - i) % 4 || !slice_has(SLICE(",_"), text.data[i]))
            storage->text[length++] = text.data[i];
    return (struct slice){storage->text, length};
}

bool tokens_parse(struct slice text, uint64_t *tokens) {
    struct units_text storage;
    char last = ascii_lower((char)(text.length ? text.data[text.length - 1] : '0'));
    uint64_t unit = last == 'k' ? 1000 : last == 'm' ? 1000000 : last == 'b' ? 1000000000 : 1;
    if (unit == 1) /* "1.000" is a thousand in some countries */
        return slice_to_number(ungroup(text, &storage), SPEND_MOST - 1, tokens);
    return parse_decimal(slice_trim(slice_first(text, text.length - 1)), unit, tokens);
}

bool usd_parse(struct slice text, uint64_t *usd) {
    slice_take_prefix(&text, SLICE("$"));
    return parse_decimal(text, USD, usd);
}

struct units_text tokens_format(uint64_t tokens) {
    struct units_text grouped = {""};
    char digits[sizeof "18446744073709551615"];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, tokens);
    for (int from = 0, to = 0; from < count; from++) {
        if (from && (count - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits[from];
    }
    return grouped;
}

static void drop_zeros(char *number, size_t least_decimals) {
    const char *point = strchr(number, '.');
    for (char *last = number + strlen(number) - 1; last > point + least_decimals && *last == '0'; last--)
        *last = 0;
}

struct units_text usd_format(uint64_t usd) {
    struct units_text result;
    uint64_t step = usd < USD / 100 ? USD / 1000000 : USD / 10000;
    uint64_t rounded = (usd + step - 1) / step * step;
    snprintf(result.text, sizeof result.text, "$%" PRIu64 ".%06" PRIu64, rounded / USD, rounded % USD / 1000);
    drop_zeros(result.text, 2);
    return result;
}

struct units_text usd_format_exact(uint64_t usd) {
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64, usd / USD, usd % USD);
    drop_zeros(result.text, 1);
    return result;
}

struct units_text period_format(uint64_t period) {
    struct units_text result = {""};
    const char *name = period == PERIOD_HOUR    ? " an hour"
                       : period == PERIOD_DAY   ? " a day"
                       : period == PERIOD_WEEK  ? " a week"
                       : period == PERIOD_MONTH ? " a month"
                                                : NULL;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", name);
    else if (period)
        snprintf(result.text, sizeof result.text, " in each %" PRIu64 " s", period / 1000);
    return result;
}

uint64_t period_start(uint64_t period, uint64_t time) {
    if (period == PERIOD_MONTH) {
        struct tm date;
        gmtime_r(&(time_t){(time_t)(time / 1000)}, &date);
        return time - time % PERIOD_DAY - (uint64_t)(date.tm_mday - 1) * PERIOD_DAY;
    }
    uint64_t shift = period == PERIOD_WEEK ? 3 * PERIOD_DAY : 0; /* 1970 began on a Thursday */
    return period ? time - (time + shift) % period : 0;
}

uint64_t period_seconds_left(uint64_t period, uint64_t time) {
    uint64_t within_next = period_start(period, time) + (period == PERIOD_MONTH ? 31 * PERIOD_DAY : period);
    return (period_start(period, within_next) - time + 999) / 1000;
}
