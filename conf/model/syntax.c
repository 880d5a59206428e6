#include "conf/model/syntax.h"

#include "base/memory.h"

bool boolean_parse(struct slice text, bool *value) {
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_equals_any_case(text, slice_of(words[i]))) {
            *value = i % 2 == 0;
            return true;
        }
    return false;
}

bool variable_name_is_valid(struct slice name) {
    return slice_is_word(name, "_") && !ascii_is_digit(name.data[0]);
}
