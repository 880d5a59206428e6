/* What the tests of masking have in common. */
#pragma once

#include "proxy/worker/mask/mask.h"
#include "tests/unit/support.h"

#define SECRET "sk-12345678"

static inline void collect(void *buffer, struct slice text) {
    buffer_append(buffer, text);
}

static inline void add_secret(struct masker *masker, const char *secret) {
    struct mask_forms *forms = mask_forms_new();
    mask_forms_add(forms, slice_of(secret));
    masker_add(masker, forms);
    mask_forms_release(forms);
}

/* Appends a text with secrets and near misses to `sent`, and what a client may see of it to `shown`. */
static inline void random_payload(uint64_t *seed, size_t word_limit, struct buffer *sent,
                                  struct buffer *shown) {
    static const char *const words[] = {SECRET, "sk-1234", "word", " ", "\n", "\xc3\xa9"};
    for (size_t count = random_below(seed, word_limit + 1); count; count--) {
        const char *word = random_choice(seed, words);
        buffer_append(sent, slice_of(word));
        buffer_append(shown, slice_of(word == words[0] ? "***********" : word));
    }
}
