/* Some services put a second credential into ordinary JSON replies. Its value is unknown, so it is found by
 * the name of its field, and replaced by as many asterisks. Each name has a filter of its own. This is a
 * plain search, which holds nothing back and also works in a body that is not valid JSON. */
#include "proxy/worker/filters/openers.h"

#include <stdio.h>

struct field_mask {
    struct filter filter;
    enum {
        IN_SEARCH,
        BEFORE_COLON,
        BEFORE_VALUE,
        IN_VALUE,
        IN_ESCAPE,
    } place;
    size_t matched; /* how many bytes of the key have been seen */
    size_t key_length;
    char key[]; /* the name with its quotes, so that it does not match inside a string, where quotes are
                   escaped */
};

static bool is_users_file(const struct message *reply) {
    struct slice type = message_content_type(reply);
    return fields_find_named(&reply->fields, SLICE("content-disposition"), NULL) ||
           slice_take_prefix_any_case(&type, SLICE("application/vnd.github.")); /* raw files and patches */
}

/* True if the byte belongs to the value. */
static bool take_byte(struct field_mask *mask, char byte) {
    if (mask->place == IN_VALUE || mask->place == IN_ESCAPE) {
        bool is_escaped = mask->place == IN_ESCAPE;
        mask->place = is_escaped ? IN_VALUE : byte == '\\' ? IN_ESCAPE : byte == '"' ? IN_SEARCH : IN_VALUE;
        return mask->place != IN_SEARCH;
    }
    if (mask->place == BEFORE_COLON && byte == ':') {
        mask->place = BEFORE_VALUE;
    } else if (mask->place == BEFORE_VALUE && byte == '"') {
        mask->place = IN_VALUE;
    } else if (mask->place == IN_SEARCH || slice_trim((struct slice){&byte, 1}).length) {
        mask->matched = byte == mask->key[mask->matched] ? mask->matched + 1 : byte == '"';
        mask->place = mask->matched == mask->key_length ? BEFORE_COLON : IN_SEARCH;
        mask->matched = mask->place == IN_SEARCH ? mask->matched : 0;
    }
    return false;
}

/* Returns the offset of the next key. If there is none, returns the offset from which a key could begin and
 * continue in the next piece. */
static size_t skip_ahead(const struct field_mask *mask, struct slice text, size_t at) {
    if (mask->place != IN_SEARCH || mask->matched || text.length - at <= mask->key_length)
        return at;
    const char *found = memmem(text.data + at, text.length - at, mask->key, mask->key_length);
    return found ? (size_t)(found - text.data) : text.length - mask->key_length;
}

static size_t mask_piece(struct filter *filter, struct slice text, bool ends_message) {
    struct field_mask *mask = (struct field_mask *)filter;
    AUTO_ARENA struct arena arena = {0};
    char *copy = NULL;
    for (size_t at = 0; (at = skip_ahead(mask, text, at)) < text.length; at++) {
        if (!take_byte(mask, text.data[at]))
            continue;
        copy = copy ? copy : arena_copy(&arena, text.data, text.length);
        copy[at] = '*';
    }
    filter_pass(filter, copy ? (struct slice){copy, text.length} : text, ends_message);
    return text.length;
}

const char *field_mask_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = mask_piece, .free = filter_free};
    struct slice names = slice_of(chain->options.masked_fields);
    if (!names.length || !head->has_body || message_is_grpc(head) || is_users_file(head))
        return NULL;
    for (struct slice name; (name = slice_take_word(&names, " ")).length;) {
        struct field_mask *mask = filter_new(chain, &type, sizeof *mask + name.length + sizeof "\"\"");
        mask->key_length = (size_t)sprintf(mask->key, "\"%.*s\"", SLICE_ARGS(name));
    }
    return NULL;
}
