#include "base/slice.h"

#include "base/memory.h"

int ascii_hex_value(char byte) {
    char lower = ascii_lower(byte);
    if (ascii_is_digit(byte))
        return byte - '0';
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

void ascii_make_upper(char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (text[i] >= 'a' && text[i] <= 'z')
            text[i] -= 32;
}

bool slice_equals_any_case(struct slice a, struct slice b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

bool slice_take_prefix(struct slice *text, struct slice prefix) {
    if (!slice_equals(slice_first(*text, prefix.length), prefix))
        return false;
    *text = slice_skip(*text, prefix.length);
    return true;
}

bool slice_take_prefix_any_case(struct slice *text, struct slice prefix) {
    if (!slice_equals_any_case(slice_first(*text, prefix.length), prefix))
        return false;
    *text = slice_skip(*text, prefix.length);
    return true;
}

struct slice slice_take_until(struct slice *text, char separator) {
    const char *found = text->length ? memchr(text->data, separator, text->length) : NULL;
    struct slice taken = found ? slice_first(*text, (size_t)(found - text->data)) : *text;
    *text = slice_skip(*text, taken.length + (found ? 1 : 0));
    return taken;
}

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct slice slice_trim(struct slice text) {
    while (text.length && is_blank(text.data[0]))
        text = slice_skip(text, 1);
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

bool slice_is_word(struct slice text, const char *punctuation) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (!ascii_is_alphanumeric(byte) && (byte == 0 || !strchr(punctuation, byte)))
            return false;
    }
    return text.length > 0;
}

bool slice_is_token(struct slice text) {
    return slice_is_word(text, "-_.!#$%&'*+^`|~");
}

bool slice_to_number(struct slice text, uint64_t maximum, uint64_t *number) {
    uint64_t value = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!ascii_is_digit(text.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value))
            return false;
    *number = value;
    return text.length > 0 && value <= maximum;
}

bool slice_to_milliseconds(struct slice text, uint64_t *milliseconds) {
    static const struct {
        struct slice name;
        uint64_t milliseconds;
    } units[] = {{SLICE_INIT("ms"), 1},
                 {SLICE_INIT("s"), 1000},
                 {SLICE_INIT("m"), 60000},
                 {SLICE_INIT("h"), 3600000},
                 {SLICE_INIT("d"), 86400000}};
    uint64_t count = 0;
    if (slice_to_number(text, UINT32_MAX, &count)) {
        *milliseconds = count * 1000;
        return true;
    }
    *milliseconds = 0;
    /* Units must come in falling order and at most once each, so the sum cannot overflow. */
    for (size_t previous = COUNT_OF(units); text.length;) {
        size_t digits = 0;
        while (digits < text.length && ascii_is_digit(text.data[digits]))
            digits++;
        if (!slice_to_number(slice_first(text, digits), UINT32_MAX, &count))
            return false;
        text = slice_trim(slice_skip(text, digits));
        size_t unit = 0;
        while (unit < previous && !slice_take_prefix_any_case(&text, units[unit].name))
            unit++;
        if (unit == previous)
            return false;
        *milliseconds += count * units[unit].milliseconds;
        previous = unit;
        if (!text.length)
            return true;
    }
    return false;
}

bool slice_to_string(struct slice text, char *string, size_t size) {
    if (text.length >= size || slice_has(text, 0))
        return false;
    if (text.length)
        memcpy(string, text.data, text.length);
    string[text.length] = 0;
    return true;
}

struct slice slice_take_word(struct slice *text, const char *separators) {
    while (text->length && strchr(separators, text->data[0]))
        *text = slice_skip(*text, 1);
    size_t length = 0;
    while (length < text->length && !strchr(separators, text->data[length]))
        length++;
    struct slice word = slice_first(*text, length);
    *text = slice_skip(*text, length);
    return word;
}

bool slice_to_thousandths(struct slice text, uint64_t *thousandths) {
    uint64_t fraction = 0;
    if (!slice_to_number(slice_take_until(&text, '.'), (uint64_t)1 << 50, thousandths) || text.length > 3 ||
        (text.length && !slice_to_number(text, 999, &fraction)))
        return false;
    for (size_t digits = text.length; digits < 3; digits++)
        fraction *= 10;
    *thousandths = *thousandths * 1000 + fraction;
    return true;
}

bool slice_to_bytes(struct slice text, uint64_t *bytes) {
    static const char units[] = "kmgt";
    if (!text.length || ascii_lower(text.data[0]) >= 'a')
        return false;
    struct slice number = slice_take_word(&text, " bBkKmMgGtT");
    text = slice_trim(text);
    const char *unit = text.length ? memchr(units, ascii_lower(text.data[0]), sizeof units - 1) : NULL;
    if (unit) {
        text = slice_skip(text, 1);
        slice_take_prefix_any_case(&text, SLICE("i"));
    }
    slice_take_prefix_any_case(&text, SLICE("b"));
    if (text.length || !slice_to_thousandths(number, bytes) ||
        __builtin_mul_overflow(*bytes, (uint64_t)1 << (unit ? 10 * (unit - units + 1) : 0), bytes))
        return false;
    *bytes /= 1000;
    return true;
}

bool slice_ends_with(struct slice text, struct slice ending) {
    return text.length >= ending.length &&
           slice_equals(slice_skip(text, text.length - ending.length), ending);
}

/* FNV-1a. Changing it would move every address that is made from a name. */
uint16_t slice_stable_hash(struct slice name) {
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < name.length; i++)
        hash = (hash ^ (uint8_t)name.data[i]) * 16777619;
    return (uint16_t)(hash ^ hash >> 16);
}

bool slice_to_struct(struct slice bytes, void *value, size_t size) {
    if (bytes.length == size)
        memcpy(value, bytes.data, size);
    return bytes.length == size;
}

char slice_take_folded(struct slice *text) {
    char byte = text->data[0];
    if ((byte & 0x80) && slice_take_prefix(text, SLICE("\u017f")))
        return 's';
    if ((byte & 0x80) && slice_take_prefix(text, SLICE("\u212a")))
        return 'k';
    *text = slice_skip(*text, 1);
    return ascii_lower(byte);
}
