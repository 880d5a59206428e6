#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    uint64_t size;
    const char *name;
};

/* Takes the largest unit that fits twice, so that rounding down loses at most a third. */
static struct units_text format(uint64_t quantity, const struct unit *unit) {
    while (unit->size > 1 && quantity < 2 * unit->size)
        unit++;
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", quantity / unit->size, unit->name);
    return result;
}

struct units_text units_format_age(uint64_t seconds) {
    static const struct unit units[] = {{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}};
    return format(seconds, units);
}

struct units_text units_format_size(uint64_t bytes) {
    static const struct unit units[] = {{1 << 30, " GiB"}, {1 << 20, " MiB"}, {1 << 10, " KiB"}, {1, " B"}};
    return format(bytes, units);
}
