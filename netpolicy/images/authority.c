#include "netpolicy/images/authority.h"

struct authority authority_decode(struct slice pem) {
    struct authority authority = {slice_trim(pem)};
    slice_take_until(&pem, '\n');
    buffer_append_from_base64(&authority.der, slice_take_until(&pem, '-'));
    return authority;
}

static bool blank(struct buffer *text, struct slice unwanted) {
    bool is_found = false;
    char *end = text->memory + text->end;
    for (char *at = text->memory + text->start;
         unwanted.length && (at = memmem(at, (size_t)(end - at), unwanted.data, unwanted.length));
         is_found = true)
        memset(at, '\n', unwanted.length);
    return is_found;
}

bool authority_blank(const struct authority *authority, struct buffer *text) {
    bool has_pem = blank(text, authority->pem);
    return blank(text, buffer_slice(&authority->der)) || has_pem;
}
