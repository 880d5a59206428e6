#include "conf/judging/normalization.h"

#include "base/url.h"

static size_t split_and_decode(struct slice path, unsigned steps, char *out) {
    size_t length = 0;
    bool is_in_parameters = false;
    for (size_t i = 1; i < path.length; i++) {
        char byte = path.data[i];
        if ((steps & NORMALIZE_DROP_DOTS) && byte == '.' && path.data[i - 1] == '/' && i + 1 < path.length &&
            path.data[i + 1] == '/') {
            i++;
            continue;
        }
        is_in_parameters =
            byte != '/' && (is_in_parameters || (byte == ';' && (steps & NORMALIZE_DROP_PARAMETERS)));
        if (!is_in_parameters)
            out[length++] = (char)(byte == '/' ? 0 : byte);
    }
    length = percent_decode(out, length);
    return steps & NORMALIZE_DECODE_TWICE ? percent_decode(out, length) : length;
}

struct slice normalization_apply(struct slice path, unsigned steps, char *out) {
    size_t decoded_length = split_and_decode(path, steps, out);
    size_t length = 0;
    bool is_in_parameters = false;
    for (size_t i = 0; i < decoded_length; i++) {
        char byte = out[i];
        if ((byte == '?' || byte == '#') && (steps & NORMALIZE_CUT_AT_DECODED_QUERY))
            break;
        if ((byte == '/' && (steps & NORMALIZE_SPLIT_ENCODED_SLASH)) ||
            (byte == '\\' && (steps & NORMALIZE_SPLIT_BACKSLASH)))
            byte = 0;
        is_in_parameters =
            byte != 0 && (is_in_parameters || (byte == ';' && (steps & NORMALIZE_DROP_DECODED_PARAMETERS)));
        bool ends_empty_segment = byte == 0 && (length == 0 || out[length - 1] == 0);
        if (!is_in_parameters && !(ends_empty_segment && (steps & NORMALIZE_MERGE_SLASHES)))
            out[length++] = byte;
    }
    if (length && out[length - 1] != 0)
        out[length++] = 0;
    return (struct slice){out, length};
}

unsigned normalization_relevant_steps(struct slice path, char *scratch) {
    unsigned relevant = 0;
    size_t length = split_and_decode(path, 0, scratch);
    if (memchr(scratch, '%', length)) {
        relevant = NORMALIZE_DECODE_TWICE;
        length = percent_decode(scratch, length);
    }
    for (size_t i = 0; i < length; i++) {
        char byte = scratch[i];
        if (byte == '/')
            relevant |= NORMALIZE_SPLIT_ENCODED_SLASH | NORMALIZE_MERGE_SLASHES;
        else if (byte == '\\')
            relevant |= NORMALIZE_SPLIT_BACKSLASH | NORMALIZE_MERGE_SLASHES;
        else if (byte == ';')
            relevant |=
                NORMALIZE_DROP_PARAMETERS | NORMALIZE_DROP_DECODED_PARAMETERS | NORMALIZE_MERGE_SLASHES;
        else if (byte == '?' || byte == '#')
            relevant |= NORMALIZE_CUT_AT_DECODED_QUERY;
        else if (byte == 0 && (i == 0 || scratch[i - 1] == 0))
            relevant |= NORMALIZE_MERGE_SLASHES;
    }
    return memmem(path.data, path.length, "/./", 3) ? relevant | NORMALIZE_DROP_DOTS : relevant;
}

bool segments_have_dot_segment(struct slice segments) {
    if (!slice_has(segments, '.'))
        return false;
    while (segments.length) {
        struct slice segment = slice_take_until(&segments, 0);
        if (slice_equals(segment, SLICE(".")) || slice_equals(segment, SLICE("..")))
            return true;
    }
    return false;
}

bool path_has_unsafe_dots(struct slice path, unsigned relevant, char *scratch) {
    if (!relevant && !slice_has(path, '%') && !memmem(path.data, path.length, "/.", 2))
        return false;
    if ((relevant & NORMALIZE_DROP_DOTS) && relevant != NORMALIZE_DROP_DOTS)
        return true;
    unsigned steps = 0;
    do {
        if (segments_have_dot_segment(normalization_apply(path, steps | NORMALIZE_DROP_DOTS, scratch)))
            return true;
    } while ((steps = normalization_next(steps, relevant)));
    return false;
}
