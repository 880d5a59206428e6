/* Finds the values at given places in a JSON text that comes in pieces. Its memory is of a fixed size. */
#pragma once

#include "base/json_reader.h"

enum {
    PLACE_DEPTH_LIMIT = 16, /* nothing deeper is found */
    PLACE_PATH_SIZE = 160,
    PLACE_KEY_SIZE = 40,
    PLACE_TEXT_SIZE = 256,
};

/* A path is keys joined by dots, with "*" for an array's item. One that starts with a dot may lie at any
 * depth. Letter case and underscores are ignored, so that a place is found in every spelling that some server
 * takes. */
struct json_place {
    struct slice path;
    unsigned role;
};

#define PLACE(path, role) \
    { SLICE_INIT(path), role }

enum {
    PLACE_SKIPPED = 1000, /* a role: nothing in this value is looked at */
    PLACE_IN_PARTS,       /* a role: the string's text is handed on in parts, however long it is */
};

/* Each list ends with a zeroed place, and the first place that matches counts. */
struct place_table {
    const struct json_place *lists[2];
    const char *wrapper; /* the members of this outermost member count as the root's own; or NULL */
};

/* An object or an array is found twice, at each of its brackets. */
struct found {
    const struct json_place *place;
    struct json_token token; /* its text is whole, unless it is cut */
    bool is_cut;
    struct slice key; /* as it was spelt; only for a value's start */
};

/* Set `table`, `reader.depth_limit` and `reader.leniency`, and zero the rest. */
struct places {
    const struct place_table *table;
    struct json_reader reader;

    const struct json_place *next; /* of the value that comes next */
    size_t skipped_below;          /* 0, or the depth of the first level that is passed over */
    bool is_in_token;
    uint8_t path_length;
    uint8_t key_length;
    uint16_t text_length;
    struct level {
        const struct json_place *place;
        uint8_t path_length;
        bool is_array;
    } levels[PLACE_DEPTH_LIMIT];
    char path[PLACE_PATH_SIZE];
    char key[PLACE_KEY_SIZE];
    char text[PLACE_TEXT_SIZE];
};

/* As json_reader_next(). What it finds is valid until the next call. */
bool places_next(struct places *places, struct slice *input, bool is_last, struct found *found);
void places_restart(struct places *places); /* for another text; it also frees the reader */

static inline bool found_is(const struct found *found, const char *word) {
    return found->token.kind == JSON_TOKEN_STRING && slice_equals(found->token.text, slice_of(word));
}

static inline bool found_is_end(const struct found *found) {
    return found->token.kind == JSON_TOKEN_END_OBJECT || found->token.kind == JSON_TOKEN_END_ARRAY;
}

/* Copies a string, or as much of it as fits. Any other value gives "". False if something was left out. */
bool found_copy(const struct found *found, char *text, size_t size);
