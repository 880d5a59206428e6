#include "tests/unit/proxy/masking.h"

static void random_text(uint64_t *seed, const char *alphabet, char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_below(seed, strlen(alphabet))];
    text[length] = 0;
}

/* A tiny alphabet makes secrets frequent, overlapping and nested. */
Test(mask, every_secret_is_masked_at_any_split) {
    uint64_t seed = 6;
    size_t masked = 0;
    for (int round = 0; round < 20000; round++) {
        char text[41];
        char expected[sizeof text];
        struct masker masker = {0};
        random_text(&seed, "aaabbb \n", text, sizeof text - 1);
        memcpy(expected, text, sizeof text);
        for (int count = 0; count < 2; count++) {
            char secret[8];
            random_text(&seed, round % 2 ? "ab" : "aabb ", secret,
                        1 + random_below(&seed, sizeof secret - 1));
            add_secret(&masker, secret);
            for (const char *at = text; (at = strstr(at, secret)); at++, masked++)
                memset(expected + (at - text), '*', strlen(secret));
        }
        AUTO_BUFFER struct buffer shown = {0};
        for (struct slice rest = slice_of(text); rest.length;) {
            struct slice piece = slice_first(rest, random_below(&seed, 9));
            masker_feed(&masker, piece, false, collect, &shown);
            rest = slice_skip(rest, piece.length);
        }
        masker_feed(&masker, SLICE(""), true, collect, &shown);
        masker_free(&masker);
        if (!slice_equals(buffer_slice(&shown), slice_of(expected)))
            cr_assert_fail("round %d: got '%s', not '%s'", round, buffer_string(&shown), expected);
    }
    cr_assert_gt(masked, 20000);
}

static size_t held_back(const char *text) {
    struct masker masker = {0};
    AUTO_BUFFER struct buffer shown = {0};
    add_secret(&masker, SECRET);
    masker_feed(&masker, slice_of(text), false, collect, &shown);
    masker_free(&masker);
    return strlen(text) - buffer_length(&shown);
}

Test(mask, what_is_held_back_says_nothing_about_a_guess) {
    cr_assert_eq(held_back("key: sk-123"), 6);
    cr_assert_eq(held_back("key: zz-999"), 6);
    cr_assert_eq(held_back("a-run-that-is-much-longer-than-the-secret"), strlen(SECRET) - 1);
    cr_assert_eq(held_back("data: sk-123\n\n"), 0);
    cr_assert_eq(held_back("{\"a\": \"sk-123\"}"), 0);
}
