#include "proxy/worker/meter/tiers.h"

#include "base/memory.h"

#include <stdio.h>

void tiers_set(struct tiers *tiers, enum tier_kind kind, struct slice word) {
    char *stored = tiers->words[kind];
    if (word.length && (!slice_is_word(word, "-_") || !slice_to_string(word, stored, TIER_NAME_SIZE)))
        snprintf(stored, TIER_NAME_SIZE, "?");
    for (; *stored; stored++)
        *stored = ascii_lower(*stored);
}

static bool is_standard(const char *word) {
    static const char *const words[] = {"",       "auto",          "default",   "standard",   "standard_only",
                                        "global", "not_available", "on_demand", "unspecified"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

void tiers_join(const struct tiers *asked, const struct tiers *given, char joined[TIERS_SIZE]) {
    size_t length = 0;
    joined[0] = 0;
    for (size_t kind = 0; kind < TIER_KIND_COUNT; kind++) {
        bool is_given = given->words[kind][0];
        const char *word = (is_given ? given : asked)->words[kind];
        if (!is_standard(word) && (is_given || strcmp(word, "flex") != 0))
            length += (size_t)snprintf(joined + length, TIERS_SIZE - length, "%s%s", length ? " " : "", word);
    }
}
