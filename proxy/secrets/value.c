#include "proxy/secrets/backend.h"

bool secret_clean(struct slice *value, bool needs_ascii, struct error *error) {
    slice_take_prefix(value, SLICE("\xef\xbb\xbf"));
    *value = slice_trim(*value);
    if (!value->length)
        return fail(error, "it is empty");
    if (value->length > SECRET_SIZE_LIMIT)
        return fail(error, "it is larger than the limit of %d KiB", SECRET_SIZE_LIMIT / 1024);
    if (slice_has(*value, 0))
        return fail(error, "it has NUL bytes; if it was saved as UTF-16, save it as UTF-8");
    if (slice_has(*value, '\n') || slice_has(*value, '\r'))
        return fail(error, "it has more than one line, which cannot go in a header");
    for (size_t i = 0; i < value->length; i++) {
        if (ascii_is_control(value->data[i]))
            return fail(error, "it has a control character, which cannot go in a header");
        if (needs_ascii && (value->data[i] & 0x80))
            return fail(error, "it has a character outside ASCII (perhaps a non-breaking space or a curly "
                               "quote), which cannot go in a header");
    }
    return true;
}
