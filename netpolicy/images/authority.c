#include "netpolicy/images/authority.h"

static const char base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct authority authority_decode(struct slice pem) {
    struct authority authority = {slice_trim(pem)};
    unsigned bits = 0;
    unsigned bit_count = 0;
    slice_take_until(&pem, '\n');
    struct slice body = slice_take_until(&pem, '-');
    for (size_t i = 0; i < body.length; i++) {
        const char *digit = memchr(base64_digits, body.data[i], sizeof base64_digits - 1);
        if (!digit)
            continue;
        bits = (bits & 0xff) << 6 | (unsigned)(digit - base64_digits);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buffer_append_byte(&authority.der, (char)(bits >> bit_count));
        }
    }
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
