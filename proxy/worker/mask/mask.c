#include "proxy/worker/mask/mask.h"

#include <stdlib.h>

void masker_add(struct masker *masker, struct mask_forms *forms) {
    for (size_t i = 0; i < masker->set_count; i++)
        if (masker->sets[i] == forms)
            return;
    masker->sets = memory_resize(masker->sets, (masker->set_count + 1) * sizeof(struct mask_forms *));
    masker->sets[masker->set_count++] = mask_forms_hold(forms);
    masker->longest =
        mask_forms_longest(forms) > masker->longest ? mask_forms_longest(forms) : masker->longest;
    masker->has_odd_characters |= !mask_forms_are_tokens(forms);
}

void masker_keep_first(struct masker *masker, size_t count) {
    while (masker->set_count > count)
        mask_forms_release(masker->sets[--masker->set_count]);
}

/* A search reads the text as it came, so that one mask cannot hide another secret that overlaps it. */
struct search {
    struct slice text;
    size_t decided; /* secrets that start before this are masked */
    size_t masked_until;
    struct arena *arena;
    char *copy; /* made at the first mask */
};

static void apply_mask(struct search *search, size_t start, size_t length) {
    if (!search->copy)
        search->copy = arena_copy(search->arena, search->text.data, search->text.length);
    memset(search->copy + start, '*', length);
    if (start + length > search->masked_until)
        search->masked_until = start + length;
}

static void on_found(void *context, size_t start, size_t length) {
    struct search *search = context;
    if (start < search->decided)
        apply_mask(search, start, length);
}

static struct slice search_all(const struct masker *masker, struct search *search) {
    for (size_t set = 0; set < masker->set_count; set++)
        mask_forms_search(masker->sets[set], search->text, on_found, search);
    return (struct slice){search->copy ? search->copy : search->text.data, search->decided};
}

static size_t trailing_run(const struct masker *masker, struct slice text) {
    size_t run = 0;
    for (; run + 1 < masker->longest && run < text.length; run++) {
        const char *byte = text.data + text.length - 1 - run;
        if (masker->has_odd_characters ? *byte == '\n' || *byte == '\r'
                                       : !slice_is_word((struct slice){byte, 1}, MASK_TOKEN_PUNCTUATION))
            break;
    }
    return run;
}

void masker_feed(struct masker *masker, struct slice text, bool is_last, mask_sink *sink, void *context) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer joined = masker->held;
    masker->held = (struct buffer){0};
    if (buffer_length(&joined)) {
        buffer_append(&joined, text);
        text = buffer_slice(&joined);
    }
    size_t decided = text.length - (is_last ? 0 : trailing_run(masker, text));
    struct search search = {.text = text, .decided = decided, .arena = &arena};
    if (masker->held_masked)
        apply_mask(&search, 0, masker->held_masked);
    struct slice shown = search_all(masker, &search);
    if (shown.length)
        sink(context, shown);
    masker->held_masked = search.masked_until > decided ? search.masked_until - decided : 0;
    buffer_append(&masker->held, slice_skip(text, decided));
}

struct slice masker_cover(const struct masker *masker, struct slice text, struct arena *arena) {
    return search_all(masker, &(struct search){.text = text, .decided = text.length, .arena = arena});
}

void masker_free(struct masker *masker) {
    masker_keep_first(masker, 0);
    free(masker->sets);
    buffer_free(&masker->held);
    *masker = (struct masker){0};
}
