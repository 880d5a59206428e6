#include "netpolicy/credentials/words.h"

enum {
    NAME_LIMIT = 64,
    SHORTEST_NAMED = 4,
    SHORTEST_UNDER_A_VAGUE_NAME = 12,
    SHORTEST_RANDOM_RUN = 10,
    SHORTEST_SYLLABLE = 3,
};

bool word_is_among(struct slice word, const char *words) {
    for (struct slice rest = slice_of(words), listed; (listed = slice_take_word(&rest, " ")).length;)
        if (slice_equals_any_case(word, listed))
            return true;
    return false;
}

enum byte_class {
    OTHER,
    DIGIT,
    SMALL,
    CAPITAL
};

static enum byte_class class_of(char byte) {
    if (!ascii_is_alphanumeric(byte))
        return OTHER;
    return ascii_is_digit(byte) ? DIGIT : byte == ascii_lower(byte) ? SMALL : CAPITAL;
}

static bool has_class(struct slice word, enum byte_class wanted) {
    for (size_t i = 0; i < word.length; i++)
        if (class_of(word.data[i]) == wanted)
            return true;
    return false;
}

bool word_has_digit(struct slice word) {
    return has_class(word, DIGIT);
}

bool word_has_capital(struct slice word) {
    return has_class(word, CAPITAL);
}

static struct slice take_part(struct slice *name) {
    while (name->length && class_of(name->data[0]) == OTHER)
        *name = slice_skip(*name, 1);
    size_t length = 0;
    while (length < name->length && class_of(name->data[length]) != OTHER &&
           !(length && class_of(name->data[length]) == CAPITAL && class_of(name->data[length - 1]) == SMALL))
        length++;
    struct slice part = slice_first(*name, length);
    *name = slice_skip(*name, length);
    return part;
}

enum name_kind name_judge(struct slice name) {
    static const char *const passwords = "password passwd passphrase pgpassword secret";
    static const char *const tokens = "token apikey authtoken accesskey authorization cookie bearer";
    struct slice last = {0};
    struct slice before = {0};
    bool has_telling_part = false;
    name = slice_skip(name, name.length > NAME_LIMIT ? name.length - NAME_LIMIT : 0);
    for (struct slice part; (part = take_part(&name)).length; before = last, last = part)
        has_telling_part |= word_is_among(part, passwords) || word_is_among(part, tokens) ||
                            (word_is_among(last, "api") && word_is_among(part, "key"));
    if (word_is_among(last, passwords) || (before.length && word_is_among(last, "pass pwd pw")))
        return NAME_OF_PASSWORD;
    if (word_is_among(last, tokens) || (before.length && word_is_among(last, "pat")))
        return NAME_OF_TOKEN;
    if (word_is_among(last, "key keys"))
        return word_is_among(before, "env public sort cache primary") ? NAME_SILENT
               : word_is_among(before, "api access secret private")   ? NAME_OF_TOKEN
                                                                      : NAME_VAGUE;
    if (word_is_among(last, "id model hash sha rev revision commit version ref") &&
        !word_is_among(before, "session secret"))
        return NAME_OF_NO_SECRET;
    if (word_is_among(last,
                      "url uri path file dir var env limit name helper ms ttl type endpoint header command "
                      "count budget store method mode stdin"))
        return NAME_SILENT;
    return has_telling_part ||
                   word_is_among(last, "auth credential credentials secrets tokens dsn sig signature jwt")
               ? NAME_VAGUE
               : NAME_SILENT;
}

bool word_is_reference(struct slice word) {
    struct slice rest = word;
    for (struct slice starts = SLICE("${ $( {env: ~/ /home/"), start;
         (start = slice_take_word(&starts, " ")).length;)
        if (slice_take_prefix(&rest, start))
            return true;
    return (slice_take_prefix(&rest, SLICE("$")) && slice_is_word(rest, "_") &&
            class_of(rest.data[0]) == CAPITAL) ||
           slice_ends_with(word, SLICE(CREDENTIAL_STAND_IN)) ||
           word_is_among(word, "$ * true false null none required optional");
}

bool credential_is_named(struct slice name, struct slice value) {
    enum name_kind kind = name_judge(name);
    slice_take_prefix_any_case(&value, SLICE("Bearer "));
    return kind >= NAME_VAGUE &&
           value.length >= (kind == NAME_VAGUE ? SHORTEST_UNDER_A_VAGUE_NAME : SHORTEST_NAMED) &&
           !word_is_reference(value);
}

/* A key changes often between digits, small letters and capitals, and runs long without a dash. A name in
 * camel case changes too, but is mostly syllables. */
bool word_looks_random(struct slice word) {
    size_t changes = 0;
    size_t in_syllables = 0;
    size_t run = 0;
    size_t small = 0;
    bool has_long_run = false;
    enum byte_class previous = OTHER;
    for (size_t i = 0; i < word.length; i++) {
        enum byte_class next = class_of(word.data[i]);
        changes +=
            previous != OTHER && next != OTHER && previous != next && !(previous == CAPITAL && next == SMALL);
        run = next == OTHER ? 0 : run + 1;
        small = next == SMALL ? small + 1 : 0;
        in_syllables += small == SHORTEST_SYLLABLE ? small : small > SHORTEST_SYLLABLE;
        has_long_run |= run >= SHORTEST_RANDOM_RUN;
        previous = next;
    }
    return has_long_run &&
           (word_has_capital(word) ? changes * 5 >= word.length && in_syllables * 2 <= word.length
                                   : changes * 7 >= word.length);
}
