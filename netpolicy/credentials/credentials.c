#include "netpolicy/credentials/credentials.h"

#include <unistd.h>

enum {
    SHORTEST_KNOWN = 8,
    SHORTEST_UNMISTAKABLE = 20,
    KNOWN_LIMIT = 256, /* each costs a pass over every file */
};

/* A short value counts only as a whole word, since 12345678 is also in every table of digits. */
static struct slice find_known(struct slice text, size_t from, struct slice known) {
    const char *end = text.data + text.length;
    for (const char *at = text.data + from; (at = memmem(at, (size_t)(end - at), known.data, known.length));
         at++)
        if (known.length >= SHORTEST_UNMISTAKABLE ||
            !((at > text.data && ascii_is_alphanumeric(at[-1])) ||
              (at + known.length < end && ascii_is_alphanumeric(at[known.length]))))
            return (struct slice){at, known.length};
    return (struct slice){0};
}

/* Looks for `known`, or for shapes if that is NULL. With nothing to replace, it leaves the text and returns
 * false. */
static bool replace(struct slice *text, const char *known, enum credential_search search,
                    struct buffer *storage) {
    struct buffer out = {0};
    size_t done = 0;
    while (done < text->length) {
        struct slice found = known ? find_known(*text, done, slice_of(known))
                                   : shapes_find(slice_skip(*text, done), done, search);
        if (!found.length)
            break;
        buffer_append(&out, (struct slice){text->data + done, (size_t)(found.data - text->data) - done});
        buffer_append(&out, SLICE(CREDENTIAL_STAND_IN));
        done = (size_t)(found.data - text->data) + found.length;
    }
    if (!done)
        return false;
    buffer_append(&out, slice_skip(*text, done));
    buffer_free(storage);
    *storage = out;
    *text = buffer_slice(storage);
    return true;
}

bool credentials_remove(const struct credentials *credentials, struct slice text,
                        enum credential_search search, struct buffer *out) {
    AUTO_BUFFER struct buffer storage = {0};
    bool has_found = false;
    vector_each (known, &credentials->known)
        has_found |= replace(&text, *known, search, &storage);
    has_found |= search != SEARCH_BINARY && replace(&text, NULL, search, &storage);
    buffer_append(out, text);
    return has_found;
}

bool credentials_are_in(const struct credentials *credentials, struct slice text,
                        enum credential_search search) {
    AUTO_BUFFER struct buffer unwanted = {0};
    return credentials_remove(credentials, text, search, &unwanted);
}

/* A password that is a plain word is not looked for, since it would be found in every text. */
void credentials_learn(struct credentials *credentials, const char *value) {
    struct slice text = slice_trim(slice_of(value));
    slice_take_prefix_any_case(&text, SLICE("Bearer "));
    if (credentials->known.count < KNOWN_LIMIT && text.length >= SHORTEST_KNOWN &&
        (text.length >= SHORTEST_UNMISTAKABLE || word_has_digit(text)) && !word_is_reference(text))
        vector_push(credentials->arena, &credentials->known,
                    arena_copy(credentials->arena, text.data, text.length));
}

const char *credentials_stamp(const struct credentials *credentials) {
    uint16_t sum = 0;
    vector_each (known, &credentials->known)
        sum += slice_stable_hash(slice_of(*known));
    return arena_format(credentials->arena, CREDPROXY_VERSION " %zu %x", credentials->known.count, sum);
}

struct credentials credentials_begin(struct arena *arena) {
    struct credentials credentials = {.arena = arena};
    for (char **assignment = environ; *assignment; assignment++) {
        struct slice value = slice_of(*assignment);
        struct slice name = slice_take_until(&value, '=');
        if (credential_is_named(name, value) && !(value.data[0] == '/' && access(value.data, F_OK) == 0))
            credentials_learn(&credentials, value.data);
    }
    return credentials;
}
