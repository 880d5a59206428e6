/* UTF-8, as RFC 3629 defines it: the shortest form only, no surrogates, and nothing past U+10FFFF. */
#pragma once

#include "base/slice.h"

enum {
    UTF8_SIZE_LIMIT = 4,
    UTF8_REPLACEMENT = 0xfffd,
};

/* How many bytes a character that starts with this byte takes. It is 0 if none starts so. */
static inline size_t utf8_size(char first) {
    uint8_t byte = (uint8_t)first;
    return byte < 0x80 ? 1 : byte < 0xc2 ? 0 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : byte < 0xf5 ? 4 : 0;
}

/* Returns the size of the first character of a text that is not empty, or 0 if that is malformed or cut
 * short. */
static inline size_t utf8_decode(struct slice text, uint32_t *point) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = utf8_size(text.data[0]);
    *point = (uint8_t)text.data[0];
    if (size < 2 || size > text.length)
        return size == 1;
    *point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text.data[i] & 0x3f);
    }
    return *point < least[size] || *point > 0x10ffff || (*point & ~0x7ffU) == 0xd800 ? 0 : size;
}

/* Writes at most UTF8_SIZE_LIMIT bytes, and returns how many. */
size_t utf8_encode(uint32_t point, char *out);
bool utf8_is_valid(struct slice text);
