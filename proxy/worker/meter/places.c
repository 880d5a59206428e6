#include "proxy/worker/meter/places.h"

#include "base/memory.h"

#include <stdio.h>

/* Compares from the end, where paths differ soonest. The path at hand is folded, and starts with a dot. */
static bool matches(struct slice wanted, const char *path, size_t length) {
    for (size_t i = wanted.length; i--;)
        if (wanted.data[i] != '_' && (!length || path[--length] != ascii_lower(wanted.data[i])))
            return false;
    return wanted.data[0] == '.' || length == 1;
}

static const struct json_place *look_up(const struct places *places) {
    char last = places->path[places->path_length - 1];
    for (size_t i = 0; i < COUNT_OF(places->table->lists); i++)
        for (const struct json_place *place = places->table->lists[i]; place && place->path.length; place++)
            if (place->path.data[place->path.length - 1] == last &&
                matches(place->path, places->path, places->path_length))
                return place;
    return NULL;
}

static void extend_path(struct places *places, char byte) {
    if (places->path_length < PLACE_PATH_SIZE)
        places->path[places->path_length++] = byte;
}

static void begin_step(struct places *places, size_t depth) {
    places->path_length = places->levels[depth - 1].path_length;
    places->key_length = 0;
    extend_path(places, '.');
}

static void end_step(struct places *places) {
    places->next = places->path_length < PLACE_PATH_SIZE ? look_up(places) : NULL;
}

static void take_key_part(struct places *places, struct slice text) {
    struct slice kept = slice_first(text, PLACE_KEY_SIZE - places->key_length);
    if (kept.length)
        memcpy(places->key + places->key_length, kept.data, kept.length);
    places->key_length += kept.length;
    while (text.length && places->path_length < PLACE_PATH_SIZE) {
        char byte = slice_take_folded(&text);
        if (byte != '_')
            extend_path(places, (char)(byte == '.' || byte == '*' ? '?' : byte));
    }
}

static void expect_item(struct places *places, size_t depth) {
    begin_step(places, depth);
    extend_path(places, '*');
    end_step(places);
}

static void open_level(struct places *places, const struct json_token *token) {
    const char *wrapper = places->table->wrapper;
    bool is_array = token->kind == JSON_TOKEN_BEGIN_ARRAY;
    bool is_wrapper = token->depth == 1 && !is_array && wrapper &&
                      matches(slice_of(wrapper), places->path, places->path_length);
    places->levels[token->depth] =
        (struct level){places->next, is_wrapper ? 0 : places->path_length, is_array};
    if (token->depth + 1 == PLACE_DEPTH_LIMIT || (places->next && places->next->role == PLACE_SKIPPED))
        places->skipped_below = token->depth + 1;
    places->next = NULL;
    if (is_array)
        expect_item(places, token->depth + 1);
}

static void close_level(struct places *places, size_t depth) {
    places->skipped_below = 0;
    places->next = NULL;
    if (depth && places->levels[depth - 1].is_array)
        expect_item(places, depth);
}

/* Returns whether the text is whole. */
static bool gather_text(struct places *places, bool is_first, struct found *found) {
    struct json_token *token = &found->token;
    if (is_first)
        places->text_length = 0;
    if (!is_first || token->is_partial) {
        struct slice kept = slice_first(token->text, PLACE_TEXT_SIZE - places->text_length);
        if (kept.length)
            memcpy(places->text + places->text_length, kept.data, kept.length);
        places->text_length += kept.length;
        token->text = (struct slice){places->text, places->text_length};
    }
    token->text = slice_first(token->text, PLACE_TEXT_SIZE);
    found->is_cut = token->text.length == PLACE_TEXT_SIZE;
    return !token->is_partial;
}

/* Returns whether the token is one to hand on. */
static bool take_token(struct places *places, struct found *found) {
    const struct json_token *token = &found->token;
    bool is_first = !places->is_in_token;
    places->is_in_token = token->is_partial;
    found->place = places->next;
    found->key = (struct slice){places->key, places->key_length};
    found->is_cut = false;
    if (token->kind == JSON_TOKEN_KEY) {
        if (is_first)
            begin_step(places, token->depth);
        take_key_part(places, token->text);
        if (!token->is_partial)
            end_step(places);
        places->reader.skips_text = !token->is_partial && !places->next;
        return false;
    }
    if (token->kind == JSON_TOKEN_BEGIN_OBJECT || token->kind == JSON_TOKEN_BEGIN_ARRAY) {
        open_level(places, token);
    } else if (found_is_end(found)) {
        found->place = places->levels[token->depth].place;
        close_level(places, token->depth);
    } else if (found->place && found->place->role != PLACE_IN_PARTS &&
               !gather_text(places, is_first, found)) {
        places->reader.skips_text = found->is_cut;
        return false;
    }
    size_t depth = places->reader.depth;
    places->reader.skips_text =
        places->skipped_below || (depth && places->levels[depth - 1].is_array && !places->next);
    return found->place && found->place->role != PLACE_SKIPPED;
}

bool places_next(struct places *places, struct slice *input, bool is_last, struct found *found) {
    /* SIZE_MAX, while nothing is skipped. */
    while (json_reader_next_within(&places->reader, places->skipped_below - 1, input, is_last, &found->token))
        if (take_token(places, found))
            return true;
    return false;
}

void places_restart(struct places *places) {
    json_reader_free(&places->reader);
    places->reader =
        (struct json_reader){.depth_limit = places->reader.depth_limit, .leniency = places->reader.leniency};
    places->next = NULL;
    places->skipped_below = places->path_length = places->key_length = 0;
    places->is_in_token = false;
}

bool found_copy(const struct found *found, char *text, size_t size) {
    struct slice whole = found->token.kind == JSON_TOKEN_STRING ? found->token.text : SLICE("");
    snprintf(text, size, "%.*s", SLICE_ARGS(whole));
    return !found->is_cut && strlen(text) == whole.length;
}
