#include "netpolicy/copy/escape.h"

#include <stdarg.h>

/* The length of the character that the text starts with (RFC 3629, 4), or 0 if it must not be shown. */
static size_t measure(struct slice text) {
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    uint32_t point = (uint8_t)text.data[0];
    if (point < 0x80)
        return !ascii_is_control(text.data[0]);
    size_t length = point >= 0xf0 ? 4 : point >= 0xe0 ? 3 : 2;
    if (point < 0xc0 || point > 0xf4 || length > text.length)
        return 0;
    point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text.data[i] & 0x3f);
    }
    bool reorders = point == 0x61c || point == 0x200e || point == 0x200f ||
                    (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return reorders || point < least[length] || point > 0x10ffff || (point & ~0x7ffU) == 0xd800 ? 0 : length;
}

void escape_append(struct buffer *out, struct slice text, bool keeps_lines) {
    while (text.length) {
        size_t length = keeps_lines && (text.data[0] == '\n' || text.data[0] == '\t') ? 1 : measure(text);
        if (length)
            buffer_append(out, slice_first(text, length));
        else
            buffer_append_format(out, "\\x%02x", (uint8_t)text.data[0]);
        text = slice_skip(text, length ? length : 1);
    }
}

void escape_print_line(FILE *stream, const char *format, ...) {
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer line = {0};
    escape_append(&line, slice_of(text), false);
    fprintf(stream, "%s\n", buffer_string(&line));
}

void escape_print_text(struct slice text) {
    AUTO_BUFFER struct buffer out = {0};
    escape_append(&out, text, true);
    fputs(buffer_string(&out), stdout);
}
