#include "proxy/exchange/mask.h"

#include <assert.h>
#include <stdlib.h>

#define TOKEN_PUNCTUATION "-._~+/=%\\:"

struct mask_forms {
    unsigned references;
    size_t count;
    size_t longest;
    bool has_odd_characters;
    struct buffer forms[MASK_FORM_LIMIT];
};

struct mask_forms *mask_forms_new(void) {
    struct mask_forms *forms = memory_new(sizeof *forms);
    forms->references = 1;
    return forms;
}

void mask_forms_add(struct mask_forms *forms, struct slice form) {
    for (size_t i = 0; i < forms->count; i++)
        if (slice_equals(form, buffer_slice(&forms->forms[i])))
            return;
    assert(forms->count < MASK_FORM_LIMIT && form.length > 0);
    forms->forms[forms->count].is_secret = true;
    buffer_append(&forms->forms[forms->count++], form);
    forms->longest = form.length > forms->longest ? form.length : forms->longest;
    forms->has_odd_characters |= !slice_is_word(form, TOKEN_PUNCTUATION);
}

void mask_forms_release(struct mask_forms *forms) {
    if (!forms || --forms->references)
        return;
    for (size_t i = 0; i < forms->count; i++)
        buffer_free(&forms->forms[i]);
    free(forms);
}

void masker_add(struct masker *masker, struct mask_forms *forms) {
    for (size_t i = 0; i < masker->set_count; i++)
        if (masker->sets[i] == forms)
            return;
    masker->sets = memory_resize(masker->sets, (masker->set_count + 1) * sizeof(struct mask_forms *));
    masker->sets[masker->set_count++] = forms;
    forms->references++;
    masker->longest = forms->longest > masker->longest ? forms->longest : masker->longest;
    masker->has_odd_characters |= forms->has_odd_characters;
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

static void search_form(struct search *search, struct slice form) {
    struct slice text = search->text;
    for (size_t from = 0; text.length - from >= form.length; from++) {
        const char *found = memmem(text.data + from, text.length - from, form.data, form.length);
        if (!found || (from = (size_t)(found - text.data)) >= search->decided)
            return;
        apply_mask(search, from, form.length);
    }
}

static struct slice search_all(const struct masker *masker, struct search *search) {
    for (size_t set = 0; set < masker->set_count; set++)
        for (size_t form = 0; form < masker->sets[set]->count; form++)
            search_form(search, buffer_slice(&masker->sets[set]->forms[form]));
    return (struct slice){search->copy ? search->copy : search->text.data, search->decided};
}

static size_t trailing_run(const struct masker *masker, struct slice text) {
    size_t run = 0;
    for (; run + 1 < masker->longest && run < text.length; run++) {
        const char *byte = text.data + text.length - 1 - run;
        if (masker->has_odd_characters ? *byte == '\n' || *byte == '\r'
                                       : !slice_is_word((struct slice){byte, 1}, TOKEN_PUNCTUATION))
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
    for (size_t i = 0; i < masker->set_count; i++)
        mask_forms_release(masker->sets[i]);
    free(masker->sets);
    buffer_free(&masker->held);
    *masker = (struct masker){0};
}
