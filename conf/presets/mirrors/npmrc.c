#include "conf/presets/mirrors/npmrc.h"

static struct slice unquote(struct slice text) {
    text = slice_trim(text);
    if (text.length && (text.data[0] == '"' || text.data[0] == '\'')) {
        struct slice rest = slice_skip(text, 1);
        return slice_take_until(&rest, text.data[0]);
    }
    struct slice value = slice_take_until(&text, ';');
    return slice_trim(slice_take_until(&value, '#'));
}

bool npmrc_next(struct slice *text, struct slice *key, struct slice *value) {
    while (text->length) {
        struct slice line = slice_take_word(text, "\r\n");
        *key = unquote(slice_take_until(&line, '='));
        *value = unquote(line);
        if (key->length && value->length)
            return true;
    }
    return false;
}

struct slice npmrc_get(struct slice text, struct slice key) {
    struct slice last = SLICE("");
    for (struct slice name, value; npmrc_next(&text, &name, &value);)
        if (slice_equals(name, key))
            last = value;
    return last;
}
