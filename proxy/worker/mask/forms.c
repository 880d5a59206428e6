/* The text is sampled at a stride so short that one sample must lie within the end of any form that it has.
 * Each sample is looked up by a keyed hash. Samples are long, and taken from where a key has no known prefix,
 * so that the time of a search, unlike memmem()'s, does not tell a client that a guess is partly right. */
#include "proxy/worker/mask/forms.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/system.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_LIMIT = 64,
    SHORT_SAMPLE = 8,
    LONG_SAMPLE = 16,
    SLOTS_PER_SAMPLE = 64,         /* so few hits that the branch is predicted */
    ROOMY_SLOT_LIMIT = 128 * 1024, /* beyond it, with many forms, memory counts for more */
    FEWEST_SLOTS_PER_SAMPLE = 8,
};

struct form {
    size_t start; /* in `text` */
    size_t length;
};

struct sample {
    uint64_t hash;
    struct form form;
    uint32_t offset; /* in the form */
    uint32_t next;   /* from 1 */
};

struct mask_forms {
    unsigned references;
    size_t shortest;
    size_t longest;
    bool has_odd_characters;
    struct buffer text;
    struct arena arena;
    VECTOR(struct form) forms;

    /* Made at the first search. */
    uint64_t key[2];
    size_t sample_size;
    size_t stride;
    uint32_t *slots;
    size_t slot_mask;
    struct sample *samples;
};

struct mask_forms *mask_forms_new(void) {
    struct mask_forms *forms = memory_new(sizeof *forms);
    *forms = (struct mask_forms){.references = 1, .shortest = SIZE_MAX, .text.is_secret = true};
    return forms;
}

struct mask_forms *mask_forms_hold(struct mask_forms *forms) {
    forms->references++;
    return forms;
}

void mask_forms_release(struct mask_forms *forms) {
    if (!forms || --forms->references)
        return;
    buffer_free(&forms->text);
    arena_free(&forms->arena);
    explicit_bzero(forms->key, sizeof forms->key);
    free(forms);
}

void mask_forms_add(struct mask_forms *forms, struct slice form) {
    assert(form.length > 0 && !forms->slots);
    vector_push(&forms->arena, &forms->forms, ((struct form){buffer_length(&forms->text), form.length}));
    buffer_append(&forms->text, form);
    forms->shortest = form.length < forms->shortest ? form.length : forms->shortest;
    forms->longest = form.length > forms->longest ? form.length : forms->longest;
    forms->has_odd_characters |= !slice_is_word(form, MASK_TOKEN_PUNCTUATION);
}

size_t mask_forms_longest(const struct mask_forms *forms) {
    return forms->longest;
}

bool mask_forms_are_tokens(const struct mask_forms *forms) {
    return !forms->has_odd_characters;
}

static inline uint64_t hash_sample(const uint64_t key[2], const char *sample, size_t size) {
    uint64_t first = 0;
    uint64_t last = 0;
    if (size >= sizeof first) {
        memcpy(&first, sample, sizeof first);
        memcpy(&last, sample + size - sizeof last, sizeof last);
    } else {
        for (size_t i = 0; i < size; i++)
            first = first << 8 | (uint8_t)sample[i];
    }
    __uint128_t product = (__uint128_t)(first ^ key[0]) * (last ^ key[1]);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static void make_index(struct mask_forms *forms) {
    size_t window = forms->shortest < WINDOW_LIMIT ? forms->shortest : WINDOW_LIMIT;
    size_t size = window / 2 < LONG_SAMPLE ? window / 2 : LONG_SAMPLE;
    size = size < SHORT_SAMPLE ? SHORT_SAMPLE : size;
    forms->sample_size = size < window ? size : window;
    forms->stride = window - forms->sample_size + 1;
    random_fill(forms->key, sizeof forms->key);

    size_t count = forms->forms.count * forms->stride;
    while (forms->slot_mask <
           count * (forms->slot_mask < ROOMY_SLOT_LIMIT ? SLOTS_PER_SAMPLE : FEWEST_SLOTS_PER_SAMPLE))
        forms->slot_mask = forms->slot_mask * 2 + 1;
    forms->slots = arena_new(&forms->arena, (forms->slot_mask + 1) * sizeof *forms->slots);
    forms->samples = arena_new(&forms->arena, (count + 1) * sizeof *forms->samples);
    uint32_t number = 0;
    vector_each (form, &forms->forms)
        for (size_t offset = form->length - window; offset + forms->sample_size <= form->length; offset++) {
            uint64_t hash =
                hash_sample(forms->key, forms->text.memory + form->start + offset, forms->sample_size);
            uint32_t *slot = &forms->slots[hash & forms->slot_mask];
            forms->samples[++number] =
                (struct sample){.hash = hash, .form = *form, .offset = (uint32_t)offset, .next = *slot};
            *slot = number;
        }
}

/* Returns the first place from `at` on whose sample has a slot in use, or one past `last`. It is not inlined,
 * so that its loop stays in registers. */
__attribute__((noinline)) static size_t skip_misses(const struct mask_forms *forms, const char *text,
                                                    size_t at, size_t last) {
    const size_t size = forms->sample_size;
    const size_t stride = forms->stride;
    if (size < SHORT_SAMPLE)
        return at;
#pragma GCC unroll 4
    for (; at <= last; at += stride)
        if (forms->slots[hash_sample(forms->key, text + at, size) & forms->slot_mask])
            break;
    return at;
}

void mask_forms_search(struct mask_forms *forms, struct slice text,
                       void (*found)(void *context, size_t start, size_t length), void *context) {
    if (text.length < forms->shortest)
        return;
    if (!forms->slots)
        make_index(forms);
    size_t last = text.length - forms->sample_size;
    for (size_t at = forms->stride - 1; (at = skip_misses(forms, text.data, at, last)) <= last;
         at += forms->stride) {
        uint64_t hash = hash_sample(forms->key, text.data + at, forms->sample_size);
        for (uint32_t next = forms->slots[hash & forms->slot_mask]; next; next = forms->samples[next].next) {
            const struct sample *sample = &forms->samples[next];
            size_t start = at - sample->offset;
            if (sample->hash == hash && at >= sample->offset && sample->form.length <= text.length - start &&
                memcmp(text.data + start, forms->text.memory + sample->form.start, sample->form.length) == 0)
                found(context, start, sample->form.length);
        }
    }
}
