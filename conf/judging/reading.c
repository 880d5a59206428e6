#include "conf/judging/reading.h"

#include "base/url.h"

static size_t split_and_decode(struct slice path, unsigned reading, char *out) {
    size_t length = 0;
    bool is_in_parameters = false;
    for (size_t i = 1; i < path.length; i++) {
        char byte = path.data[i];
        if ((reading & READING_DROP_DOTS) && byte == '.' && path.data[i - 1] == '/' && i + 1 < path.length &&
            path.data[i + 1] == '/') {
            i++;
            continue;
        }
        is_in_parameters =
            byte != '/' && (is_in_parameters || (byte == ';' && (reading & READING_DROP_PARAMETERS)));
        if (!is_in_parameters)
            out[length++] = (char)(byte == '/' ? 0 : byte);
    }
    length = percent_decode(out, length);
    return reading & READING_DECODE_TWICE ? percent_decode(out, length) : length;
}

struct slice reading_apply(struct slice path, unsigned reading, char *out) {
    size_t decoded_length = split_and_decode(path, reading, out);
    size_t length = 0;
    bool is_in_parameters = false;
    for (size_t i = 0; i < decoded_length; i++) {
        char byte = out[i];
        if ((byte == '?' || byte == '#') && (reading & READING_CUT_AT_DECODED_QUERY))
            break;
        if ((byte == '/' && (reading & READING_SPLIT_ENCODED_SLASH)) ||
            (byte == '\\' && (reading & READING_SPLIT_BACKSLASH)))
            byte = 0;
        is_in_parameters =
            byte != 0 && (is_in_parameters || (byte == ';' && (reading & READING_DROP_DECODED_PARAMETERS)));
        bool ends_empty_segment = byte == 0 && (length == 0 || out[length - 1] == 0);
        if (!is_in_parameters && !(ends_empty_segment && (reading & READING_MERGE_SLASHES)))
            out[length++] = byte;
    }
    if (length && out[length - 1] != 0)
        out[length++] = 0;
    return (struct slice){out, length};
}

unsigned reading_habits(struct slice path, char *scratch) {
    unsigned habits = 0;
    size_t length = split_and_decode(path, 0, scratch);
    if (memchr(scratch, '%', length)) {
        habits = READING_DECODE_TWICE;
        length = percent_decode(scratch, length);
    }
    for (size_t i = 0; i < length; i++) {
        char byte = scratch[i];
        if (byte == '/')
            habits |= READING_SPLIT_ENCODED_SLASH | READING_MERGE_SLASHES;
        else if (byte == '\\')
            habits |= READING_SPLIT_BACKSLASH | READING_MERGE_SLASHES;
        else if (byte == ';')
            habits |= READING_DROP_PARAMETERS | READING_DROP_DECODED_PARAMETERS | READING_MERGE_SLASHES;
        else if (byte == '?' || byte == '#')
            habits |= READING_CUT_AT_DECODED_QUERY;
        else if (byte == 0 && (i == 0 || scratch[i - 1] == 0))
            habits |= READING_MERGE_SLASHES;
    }
    return memmem(path.data, path.length, "/./", 3) ? habits | READING_DROP_DOTS : habits;
}

bool reading_has_dot_segment(struct slice segments) {
    if (!slice_has(segments, '.'))
        return false;
    while (segments.length) {
        struct slice segment = slice_take_until(&segments, 0);
        if (slice_equals(segment, SLICE(".")) || slice_equals(segment, SLICE("..")))
            return true;
    }
    return false;
}

bool reading_has_unsafe_dots(struct slice path, unsigned habits, char *scratch) {
    if (!habits && !slice_has(path, '%') && !memmem(path.data, path.length, "/.", 2))
        return false;
    if ((habits & READING_DROP_DOTS) && habits != READING_DROP_DOTS)
        return true;
    unsigned reading = 0;
    do {
        if (reading_has_dot_segment(reading_apply(path, reading | READING_DROP_DOTS, scratch)))
            return true;
    } while ((reading = reading_next(reading, habits)));
    return false;
}
