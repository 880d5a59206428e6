#include "base/spelling.h"

#include "base/slice.h"

enum {
    WORD_LIMIT = 64
};

/* The edit distance, without regard to letter case. Swapping two neighbours counts as one edit. */
static size_t distance(struct slice a, struct slice b) {
    uint8_t cost[WORD_LIMIT + 1][WORD_LIMIT + 1];
    for (size_t i = 0; i <= a.length; i++)
        for (size_t j = 0; j <= b.length; j++) {
            size_t best = i && j ? (size_t)cost[i - 1][j - 1] +
                                       (ascii_lower(a.data[i - 1]) != ascii_lower(b.data[j - 1]))
                                 : i + j;
            best = i && cost[i - 1][j] + 1U < best ? cost[i - 1][j] + 1U : best;
            best = j && cost[i][j - 1] + 1U < best ? cost[i][j - 1] + 1U : best;
            bool is_swap = i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1];
            cost[i][j] =
                (uint8_t)(is_swap && cost[i - 2][j - 2] + 1U < best ? cost[i - 2][j - 2] + 1U : best);
        }
    return cost[a.length][b.length];
}

const char *spelling_suggest(struct arena *arena, const char *word, const char *const *words) {
    const char *closest = NULL;
    for (size_t least = 2 + strlen(word) / 4; *words; words++) {
        size_t edits =
            distance(slice_first(slice_of(word), WORD_LIMIT), slice_first(slice_of(*words), WORD_LIMIT));
        closest = edits < least ? *words : closest;
        least = edits < least ? edits : least;
    }
    return closest ? arena_format(arena, "; did you mean '%s'?", closest) : "";
}
