#include "base/utf8.h"

size_t utf8_encode(uint32_t point, char *out) {
    static const uint8_t marks[] = {[1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(marks[size] | point);
    return size;
}

bool utf8_is_valid(struct slice text) {
    uint32_t point = 0;
    for (size_t size = 0; text.length && (size = utf8_decode(text, &point));)
        text = slice_skip(text, size);
    return !text.length;
}
