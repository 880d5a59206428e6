#include "conf/model/body_rules.h"

enum manner {
    EXACT,
    ANY_CASE,
    NARROW_STAR,
};

static bool is_same(char wanted, char found, enum manner manner) {
    return manner == ANY_CASE ? ascii_lower(wanted) == ascii_lower(found) : wanted == found;
}

/* Tracks every position in the pattern at once and never backtracks, so no value can make it slow. */
static bool matches(const char *pattern, struct slice text, enum manner manner) {
    size_t length = strnlen(pattern, PATTERN_LIMIT);
    bool is_at[PATTERN_LIMIT + 1] = {true};
    for (size_t i = 0;; i++) {
        bool is_alive = false;
        for (size_t at = 0; at <= length; at++) {
            is_at[at] |= at && is_at[at - 1] && pattern[at - 1] == '*';
            is_alive |= is_at[at];
        }
        if (i == text.length || !is_alive)
            return is_at[length];
        bool is_plain = manner != NARROW_STAR || slice_is_word((struct slice){text.data + i, 1}, "._+-");
        for (size_t at = length + 1; at-- > 0;)
            is_at[at] = (is_at[at] && pattern[at] == '*' && (is_plain || pattern[at + 1] == '*')) ||
                        (at && is_at[at - 1] && pattern[at - 1] != '*' &&
                         is_same(pattern[at - 1], text.data[i], manner));
    }
}

bool pattern_matches_name(const char *pattern, struct slice name) {
    return matches(pattern, name, EXACT);
}

bool patterns_match_name(const string_vector *patterns, struct slice name) {
    vector_each (pattern, patterns)
        if (pattern_matches_name(*pattern, name))
            return true;
    return false;
}

bool pattern_matches_name_in_any_case(const char *pattern, struct slice name) {
    return matches(pattern, name, ANY_CASE);
}

bool patterns_match_name_in_any_case(const string_vector *patterns, struct slice name) {
    vector_each (pattern, patterns)
        if (pattern_matches_name_in_any_case(*pattern, name))
            return true;
    return false;
}

bool pattern_matches_value(const char *pattern, struct slice value) {
    if (strcmp(pattern, "**") == 0)
        return true;
    return (!value.length || !memmem(value.data, value.length, "..", 2) || strstr(pattern, "..")) &&
           matches(pattern, value, NARROW_STAR);
}

bool body_rules_withhold(const struct body_rules *rules, struct slice field) {
    vector_each (name, &rules->withheld)
        if (field.length && field.data[0] == **name && slice_equals(field, slice_of(*name)))
            return true;
    return false;
}
