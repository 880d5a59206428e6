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

enum {
    FORM_COUNT_LIMIT = 6,
    FORM_SIZE_LIMIT = 200,
};

/* Whole forms, their starts and their ends, between short runs of other bytes. */
static void append_forms_and_misses(uint64_t *seed, char forms[][FORM_SIZE_LIMIT + 1], size_t count,
                                    struct buffer *text) {
    for (size_t pieces = random_below(seed, 8); pieces; pieces--) {
        struct slice form = slice_of(forms[random_below(seed, count)]);
        size_t cut = random_below(seed, form.length);
        struct slice choices[] = {form, form, slice_first(form, cut), slice_skip(form, cut),
                                  slice_first(SLICE("b a\nab"), cut % 7)};
        buffer_append(text, random_choice(seed, choices));
    }
}

/* The shortest form of a set decides how the text is sampled, so each length gets its turn at that. */
Test(mask, sets_of_forms_of_any_length_agree_with_a_naive_search) {
    static const char *const alphabets[] = {"ab", "aaaaaaab", "abcXYZ019-_", "ab \"\xff"};
    uint64_t seed = 7;
    size_t masked = 0;
    for (size_t round = 0; round < 4000; round++) {
        char forms[FORM_COUNT_LIMIT][FORM_SIZE_LIMIT + 1];
        size_t count = 1 + random_below(&seed, FORM_COUNT_LIMIT);
        size_t shortest = 1 + round % FORM_SIZE_LIMIT;
        const char *alphabet = random_choice(&seed, alphabets);
        struct mask_forms *set = mask_forms_new();
        for (size_t i = 0; i < count; i++) {
            size_t extra = i ? random_below(&seed, FORM_SIZE_LIMIT - shortest + 1) : 0;
            random_text(&seed, alphabet, forms[i], shortest + extra);
            mask_forms_add(set, slice_of(forms[i]));
        }
        AUTO_BUFFER struct buffer sent = {0};
        append_forms_and_misses(&seed, forms, count, &sent);
        const char *text = buffer_string(&sent);
        AUTO_FREE char *expected = memory_format("%s", text);
        for (size_t i = 0; i < count; i++)
            for (const char *at = text; (at = strstr(at, forms[i])); at++, masked++)
                memset(expected + (at - text), '*', strlen(forms[i]));

        struct masker masker = {0};
        masker_add(&masker, set);
        mask_forms_release(set);
        AUTO_BUFFER struct buffer shown = {0};
        size_t piece_limit = 2 << random_below(&seed, 11);
        for (struct slice rest = slice_of(text); rest.length;) {
            struct slice piece = slice_first(rest, random_below(&seed, piece_limit));
            AUTO_FREE char *exact = exact_copy(piece);
            masker_feed(&masker, (struct slice){exact, piece.length}, false, collect, &shown);
            rest = slice_skip(rest, piece.length);
        }
        masker_feed(&masker, SLICE(""), true, collect, &shown);
        masker_free(&masker);
        if (!slice_equals(buffer_slice(&shown), slice_of(expected)))
            cr_assert_fail("round %zu: got '%s', not '%s'", round, buffer_string(&shown), expected);
    }
    cr_assert_gt(masked, 4000);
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
