#include "base/json_reader.h"

#include "base/utf8.h"

#include <endian.h>

enum {
    NESTING_BITS = 64,
    UNICODE_ESCAPE_SIZE = sizeof "\\u0000" - 1,
};

enum state {
    BEFORE_VALUE,
    BEFORE_FIRST_ITEM,
    BEFORE_KEY,
    BEFORE_FIRST_KEY,
    AFTER_KEY,
    AFTER_VALUE,
    IN_STRING,
    IN_NUMBER,
    IN_LITERAL,
    FAILED,
};

/* The functions below move `input` past what they read. Those that take a token return whether they made one.
 */

static bool fail(struct json_reader *reader, const char *problem) {
    reader->problem = problem;
    reader->state = FAILED;
    return false;
}

static void advance(struct json_reader *reader, struct slice *input, size_t count) {
    *input = slice_skip(*input, count);
    reader->offset += count;
}

static bool emit(const struct json_reader *reader, struct slice text, struct json_token *token) {
    *token = (struct json_token){
        .kind = reader->kind,
        .is_partial = reader->state == IN_STRING || reader->state == IN_NUMBER,
        .depth = reader->depth,
        .start = reader->start,
        .end = reader->offset,
        .text = reader->skips_text ? SLICE("") : text,
    };
    return true;
}

/* Strings (section 7). */

/* Counts the leading bytes that are no quote, backslash or control character, eight at a time. With
 * `is_ascii_only`, it also stops at a byte from 0x80 up. */
static size_t measure_plain(struct slice text, bool is_ascii_only) {
    const uint64_t ones = 0x0101010101010101;
    size_t length = 0;
    for (uint64_t word = 0; text.length - length >= sizeof word; length += sizeof word) {
        memcpy(&word, text.data + length, sizeof word);
        word = le64toh(word);
        /* A subtraction sets the top bit of an ASCII byte only if it borrows. That can also mark later bytes,
         * but the first mark is right. */
        uint64_t borrows = (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        uint64_t stops = (is_ascii_only ? borrows | word : borrows & ~word) & ones * 0x80;
        if (stops)
            return length + (size_t)__builtin_ctzll(stops) / 8;
    }
    for (; length < text.length; length++) {
        uint8_t byte = (uint8_t)text.data[length];
        if (byte < ' ' || byte == '"' || byte == '\\' || (is_ascii_only && byte >= 0x80))
            break;
    }
    return length;
}

/* Counts the leading bytes that stand for themselves, in whole characters. */
static size_t measure_verbatim(const struct json_reader *reader, struct slice text) {
    size_t length = 0;
    for (size_t plain_end = SIZE_MAX; length != plain_end;) {
        plain_end = length += measure_plain(slice_skip(text, length), !(reader->leniency & JSON_ANY_BYTES));
        uint32_t point = 0;
        for (size_t size = 1; size && length < text.length && (text.data[length] & 0x80); length += size)
            size = utf8_decode(slice_skip(text, length), &point);
    }
    return length;
}

/* Counts leading bytes that are plain ASCII or the escapes \n, \t and \", sixteen at a time. Code and prose
 * have so many of those that stopping at each would take most of the time. An escaped backslash stops it, so
 * each backslash that it passes starts an escape. */
static size_t measure_skippable(struct slice text) {
    typedef signed char bytes __attribute__((vector_size(16)));
    if (!text.length || text.data[0] == '"' || (signed char)text.data[0] < ' ')
        return 0;
    size_t length = 1;
    for (bytes here, before; text.length - length >= sizeof here; length += sizeof here) {
        memcpy(&here, text.data + length, sizeof here);
        memcpy(&before, text.data + length - 1, sizeof before);
        bytes is_escaped = before == '\\';
        bytes is_quote = here == '"';
        bytes stops = (is_escaped & ~(is_quote | (here == 'n') | (here == 't'))) | (~is_escaped & is_quote) |
                      (here < ' ');
        uint64_t halves[2];
        memcpy(halves, &stops, sizeof halves);
        if (halves[0] | halves[1]) {
            length += (size_t)(halves[0] ? 0 : 8) + (size_t)__builtin_ctzll(le64toh(halves[!halves[0]])) / 8;
            break;
        }
    }
    return length - (text.data[length - 1] == '\\');
}

/* A sequence is an escape, or a character of several bytes. Its first two bytes tell its size. */
static size_t measure_sequence(struct slice text) {
    if (text.data[0] != '\\')
        return utf8_size(text.data[0]);
    return text.length > 1 && text.data[1] == 'u' ? UNICODE_ESCAPE_SIZE : 2;
}

/* Returns a whole sequence. If the input ends within it, keeps its start for the next call and returns no
 * data. */
static struct slice take_sequence(struct json_reader *reader, struct slice *input) {
    if (!reader->cut_length && measure_sequence(*input) <= input->length) {
        struct slice sequence = slice_first(*input, measure_sequence(*input));
        advance(reader, input, sequence.length);
        return sequence;
    }
    while (input->length) {
        reader->cut[reader->cut_length++] = input->data[0];
        advance(reader, input, 1);
        struct slice sequence = {reader->cut, reader->cut_length};
        if (sequence.length == measure_sequence(sequence)) {
            reader->cut_length = 0;
            return sequence;
        }
    }
    return (struct slice){0};
}

static bool decode_escape(struct slice escape, uint32_t *point) {
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (escape.length == 2) {
        *point = escape.data[1] & 0x80 ? 0 : (uint8_t)meanings[(uint8_t)escape.data[1]];
        return *point != 0;
    }
    *point = 0;
    for (size_t i = 2; i < UNICODE_ESCAPE_SIZE; i++) {
        int digit = ascii_hex_value(escape.data[i]);
        if (digit < 0)
            return false;
        *point = *point << 4 | (uint32_t)digit;
    }
    return true;
}

/* The next two add to `reader->decoded`, which `text` spans. */

static void put_point(struct json_reader *reader, uint32_t point, struct slice *text) {
    if (!reader->skips_text)
        text->length += utf8_encode(point, reader->decoded + text->length);
}

static void put_lone_surrogate(struct json_reader *reader, struct slice *text) {
    reader->high_surrogate = 0;
    if (reader->leniency & JSON_LONE_SURROGATES)
        put_point(reader, UTF8_REPLACEMENT, text);
    else
        fail(reader, "a string has half of a surrogate pair");
}

/* Returns what the sequence stands for. That is empty if it is cut short, or is the first half of a pair. */
static struct slice read_sequence(struct json_reader *reader, struct slice *input) {
    struct slice text = {reader->decoded, 0};
    struct slice sequence = take_sequence(reader, input);
    uint32_t point = 0;
    if (!sequence.data)
        return text;
    if (!sequence.length || sequence.data[0] != '\\') {
        if (!sequence.length || !utf8_decode(sequence, &point))
            fail(reader, "a string is not UTF-8");
        return sequence;
    }
    if (!decode_escape(sequence, &point)) {
        fail(reader, "a string has a malformed escape");
        return text;
    }
    bool is_high = (point & 0xfc00) == 0xd800;
    bool is_low = (point & 0xfc00) == 0xdc00;
    if (is_low && reader->high_surrogate)
        put_point(reader, 0x10000 + ((reader->high_surrogate & 0x3ffU) << 10 | (point & 0x3ff)), &text);
    else if (is_low || reader->high_surrogate)
        put_lone_surrogate(reader, &text);
    if (!is_high && !is_low)
        put_point(reader, point, &text);
    reader->high_surrogate = is_high ? (uint16_t)point : 0;
    return text;
}

/* Returns the next part of the text, and takes the closing quote if that follows it. */
static struct slice read_string_part(struct json_reader *reader, struct slice *input) {
    if (reader->cut_length || input->data[0] == '\\')
        return read_sequence(reader, input);
    if (reader->high_surrogate) {
        struct slice replacement = {reader->decoded, 0};
        put_lone_surrogate(reader, &replacement);
        return replacement;
    }
    struct slice text = slice_first(*input, measure_verbatim(reader, *input));
    advance(reader, input, text.length);
    if (input->length && input->data[0] == '"') {
        advance(reader, input, 1);
        reader->state = reader->kind == JSON_TOKEN_KEY ? AFTER_KEY : AFTER_VALUE;
    } else if (!text.length && (input->data[0] & 0x80)) {
        return read_sequence(reader, input);
    } else if (!text.length) {
        fail(reader, "a string has a control character");
    }
    return text;
}

static bool read_string(struct json_reader *reader, struct slice *input, struct json_token *token) {
    while (input->length) {
        if (reader->skips_text && !reader->cut_length && !reader->high_surrogate)
            advance(reader, input, measure_skippable(slice_first(*input, input->length - 1)));
        struct slice text = read_string_part(reader, input);
        if (reader->state == FAILED)
            return false;
        if (reader->state != IN_STRING || (text.length && !reader->skips_text))
            return emit(reader, text, token);
    }
    return false;
}

/* Numbers (section 6). Each step is named for what was read last. A number may end from ZERO on. */

enum number_step {
    NO_STEP,
    NOTHING,
    MINUS,
    POINT,
    LETTER_E,
    EXPONENT_SIGN,
    ZERO,
    INTEGER,
    FRACTION,
    EXPONENT,
};

static enum number_step step_in_number(enum number_step step, char byte) {
    static const uint8_t on_digit[] = {
        [NOTHING] = INTEGER,   [MINUS] = INTEGER,     [INTEGER] = INTEGER,        [POINT] = FRACTION,
        [FRACTION] = FRACTION, [LETTER_E] = EXPONENT, [EXPONENT_SIGN] = EXPONENT, [EXPONENT] = EXPONENT,
    };
    if (ascii_is_digit(byte))
        return byte == '0' && step <= MINUS ? ZERO : on_digit[step];
    if (byte == '.')
        return step == ZERO || step == INTEGER ? POINT : NO_STEP;
    if (byte == 'e' || byte == 'E')
        return step >= ZERO && step != EXPONENT ? LETTER_E : NO_STEP;
    if (step == LETTER_E)
        return byte == '+' || byte == '-' ? EXPONENT_SIGN : NO_STEP;
    return step == NOTHING && byte == '-' ? MINUS : NO_STEP;
}

static bool read_number(struct json_reader *reader, struct slice *input, bool is_last,
                        struct json_token *token) {
    struct slice text = {input->data, 0};
    enum number_step step = reader->progress;
    for (enum number_step next;
         text.length < input->length && (next = step_in_number(step, text.data[text.length])); text.length++)
        step = next;
    reader->progress = step;
    advance(reader, input, text.length);
    if (!input->length && !is_last)
        return text.length && !reader->skips_text && emit(reader, text, token);
    if (step < ZERO)
        return fail(reader, "a number is malformed");
    reader->state = AFTER_VALUE;
    return emit(reader, text, token);
}

/* Structure (sections 2 to 5). */

static bool read_literal(struct json_reader *reader, struct slice *input, struct json_token *token) {
    const char *word = reader->kind == JSON_TOKEN_TRUE    ? "true"
                       : reader->kind == JSON_TOKEN_FALSE ? "false"
                                                          : "null";
    for (; word[reader->progress]; reader->progress++, advance(reader, input, 1)) {
        if (!input->length)
            return false;
        if (input->data[0] != word[reader->progress])
            return fail(reader, "a word is not true, false or null");
    }
    reader->state = AFTER_VALUE;
    return emit(reader, SLICE(""), token);
}

static bool is_in_object(const struct json_reader *reader) {
    return reader->nesting & 1;
}

static bool open_level(struct json_reader *reader, struct slice *input, struct json_token *token) {
    bool is_object = input->data[0] == '{';
    if (reader->depth == reader->depth_limit)
        return fail(reader, "it is nested too deeply");
    advance(reader, input, 1);
    reader->kind = is_object ? JSON_TOKEN_BEGIN_OBJECT : JSON_TOKEN_BEGIN_ARRAY;
    reader->state = is_object ? BEFORE_FIRST_KEY : BEFORE_FIRST_ITEM;
    emit(reader, SLICE(""), token);
    if (reader->depth && reader->depth % NESTING_BITS == 0)
        buffer_append(&reader->outer_nesting,
                      (struct slice){(char *)&reader->nesting, sizeof reader->nesting});
    reader->nesting = reader->nesting << 1 | is_object;
    reader->depth++;
    return true;
}

static bool close_level(struct json_reader *reader, struct slice *input, struct json_token *token) {
    if (input->data[0] != (is_in_object(reader) ? '}' : ']'))
        return fail(reader, "a comma or a closing bracket is missing");
    advance(reader, input, 1);
    reader->kind = is_in_object(reader) ? JSON_TOKEN_END_OBJECT : JSON_TOKEN_END_ARRAY;
    reader->state = AFTER_VALUE;
    reader->nesting >>= 1;
    if (--reader->depth && reader->depth % NESTING_BITS == 0) {
        struct buffer *outer = &reader->outer_nesting;
        outer->end -= sizeof reader->nesting;
        memcpy(&reader->nesting, outer->memory + outer->end, sizeof reader->nesting);
        buffer_free_if_empty(outer);
    }
    return emit(reader, SLICE(""), token);
}

static bool begin_string(struct json_reader *reader, enum json_token_kind kind, struct slice *input,
                         struct json_token *token) {
    advance(reader, input, 1);
    reader->kind = kind;
    reader->state = IN_STRING;
    return read_string(reader, input, token);
}

static bool begin_value(struct json_reader *reader, struct slice *input, bool is_last,
                        struct json_token *token) {
    char byte = input->data[0];
    if (byte == '"')
        return begin_string(reader, JSON_TOKEN_STRING, input, token);
    if (byte == '{' || byte == '[')
        return open_level(reader, input, token);
    if (byte == '-' || ascii_is_digit(byte)) {
        reader->kind = JSON_TOKEN_NUMBER;
        reader->state = IN_NUMBER;
        reader->progress = NOTHING;
        return read_number(reader, input, is_last, token);
    }
    if (byte != 't' && byte != 'f' && byte != 'n')
        return fail(reader, "a value is missing");
    reader->kind = byte == 't' ? JSON_TOKEN_TRUE : byte == 'f' ? JSON_TOKEN_FALSE : JSON_TOKEN_NULL;
    reader->state = IN_LITERAL;
    reader->progress = 0;
    return read_literal(reader, input, token);
}

/* True if the byte is space, or is the comma or colon that is due. */
static bool take_separator(struct json_reader *reader, char byte) {
    if (byte == ',' && reader->state == AFTER_VALUE && reader->depth)
        reader->state = is_in_object(reader) ? BEFORE_KEY : BEFORE_VALUE;
    else if (byte == ':' && reader->state == AFTER_KEY)
        reader->state = BEFORE_VALUE;
    else
        return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
    return true;
}

static bool begin_token(struct json_reader *reader, struct slice *input, bool is_last,
                        struct json_token *token) {
    while (input->length && take_separator(reader, input->data[0]))
        advance(reader, input, 1);
    if (!input->length)
        return false;
    char byte = input->data[0];
    reader->start = reader->offset;
    if (reader->state == AFTER_KEY)
        return fail(reader, "a colon is missing");
    if (reader->state == AFTER_VALUE)
        return reader->depth ? close_level(reader, input, token) : fail(reader, "text follows its end");
    if ((reader->state == BEFORE_FIRST_KEY && byte == '}') ||
        (reader->state == BEFORE_FIRST_ITEM && byte == ']'))
        return close_level(reader, input, token);
    if (reader->state == BEFORE_KEY || reader->state == BEFORE_FIRST_KEY)
        return byte == '"' ? begin_string(reader, JSON_TOKEN_KEY, input, token)
                           : fail(reader, "a key is missing");
    return begin_value(reader, input, is_last, token);
}

static bool read_token(struct json_reader *reader, struct slice *input, bool is_last,
                       struct json_token *token) {
    switch (reader->state) {
    case FAILED:
        return false;
    case IN_STRING:
        return read_string(reader, input, token);
    case IN_NUMBER:
        return read_number(reader, input, is_last, token);
    case IN_LITERAL:
        return read_literal(reader, input, token);
    default:
        return begin_token(reader, input, is_last, token);
    }
}

/* Inlining every step lets the compiler keep the input's position in registers. */
__attribute__((flatten)) bool json_reader_next_within(struct json_reader *reader, size_t depth,
                                                      struct slice *input, bool is_last,
                                                      struct json_token *token) {
    struct slice rest = *input;
    bool has_token = false;
    do
        has_token = read_token(reader, &rest, is_last, token);
    while (has_token && token->depth > depth);
    *input = rest;
    if (!has_token && is_last && !reader->problem && (reader->state != AFTER_VALUE || reader->depth))
        fail(reader, "it ends early");
    return has_token;
}

void json_reader_free(struct json_reader *reader) {
    buffer_free(&reader->outer_nesting);
}
