#include "netpolicy/agent/references.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/credentials/credentials.h"

#include <stdlib.h>

enum {
    FILE_LIMIT = 1024 * 1024,
    PLAIN_WORD_LIMIT = 19,
};

struct piece {
    const char *text; /* NULL if it is not to be had */
    bool is_secret;
};

static const char *copy(struct arena *arena, struct slice text) {
    return arena_copy(arena, text.data, text.length);
}

/* Users keep a value in a variable because it is secret, so only what is plainly harmless is not taken for
 * one. */
static bool is_harmless(struct slice name, struct slice value) {
    if (credential_is_named(name, value) || slice_has(value, '@'))
        return false;
    if (value.data[0] == '/' || name_judge(name) == NAME_OF_NO_SECRET)
        return true;
    if (strstr(value.data, "://"))
        return !shapes_find(value, 0, SEARCH_SETTING).length;
    return value.length <= PLAIN_WORD_LIMIT && slice_is_word(value, "-_.:") && !word_looks_random(value) &&
           !(word_has_capital(value) && word_has_digit(value));
}

static struct piece read_variable(struct arena *arena, struct slice name) {
    struct slice value = slice_of(getenv(copy(arena, name)));
    return value.length ? (struct piece){value.data, !is_harmless(name, value)} : (struct piece){0};
}

/* A file of one word is a credential, and any other is a prompt. */
static struct piece read_file(struct arena *arena, struct slice path, const char *folder) {
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored; /* the reference stays, for the caller or the agent to name */
    if (slice_take_prefix(&path, SLICE("~/")))
        folder = location_home(arena);
    file_read_optional_text(path_absolute(arena, folder, copy(arena, path)), FILE_LIMIT, &content, &ignored);
    struct slice value = slice_trim(buffer_slice(&content));
    return (struct piece){value.length ? copy(arena, value) : NULL, value.length && !slice_has(value, ' ')};
}

/* Takes a reference, or some other text, off `rest`. */
static struct piece take_piece(struct arena *arena, struct slice *rest, const char *folder,
                               bool takes_variables) {
    if (slice_take_prefix(rest, SLICE("{file:")))
        return read_file(arena, slice_take_until(rest, '}'), folder);
    if (takes_variables &&
        (slice_take_prefix(rest, SLICE("${")) || slice_take_prefix(rest, SLICE("{env:")))) {
        struct slice otherwise = slice_take_until(rest, '}');
        struct piece piece = read_variable(arena, slice_take_until(&otherwise, ':'));
        return !piece.text && slice_take_prefix(&otherwise, SLICE("-"))
                   ? (struct piece){copy(arena, otherwise)}
                   : piece;
    }
    bool is_variable = takes_variables && rest->data[0] == '$';
    size_t length = is_variable ? 1 : 1 + strcspn(rest->data + 1, "${");
    while (is_variable && (ascii_is_alphanumeric(rest->data[length]) || rest->data[length] == '_'))
        length++;
    struct slice taken = slice_first(*rest, length);
    struct piece piece = is_variable ? read_variable(arena, slice_skip(taken, 1)) : (struct piece){0};
    *rest = slice_skip(*rest, length);
    return piece.text ? piece : (struct piece){copy(arena, taken)};
}

struct expansion references_expand(struct arena *arena, const char *text, const char *folder,
                                   bool takes_variables) {
    struct expansion expansion = {0};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer masked = {0};
    AUTO_ARENA struct arena scratch = {0};
    for (struct slice rest = slice_of(text); rest.length;) {
        struct slice start = rest;
        struct piece piece = take_piece(&scratch, &rest, folder, takes_variables);
        if (!piece.text)
            piece.text = expansion.missing = copy(arena, slice_first(start, start.length - rest.length));
        expansion.is_secret |= piece.is_secret;
        buffer_append(&whole, slice_of(piece.text));
        buffer_append(&masked, piece.is_secret ? SLICE(CREDENTIAL_STAND_IN) : slice_of(piece.text));
    }
    expansion.text = copy(arena, buffer_slice(&whole));
    expansion.masked = copy(arena, buffer_slice(&masked));
    return expansion;
}
