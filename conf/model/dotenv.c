#include "conf/model/dotenv.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define QUOTES "\"'`"
#define USE_SINGLE_QUOTES "; write the value itself, in single quotes"

struct assignment {
    struct slice name;
    struct slice text; /* without its quotes, or up to the end of the line */
    char quote;        /* or 0 */
    bool has_equals_sign;
};

static bool starts_with_any(struct slice text, const char *bytes) {
    return text.length && slice_has(slice_of(bytes), text.data[0]);
}

static void skip_any(struct slice *text, const char *bytes) {
    while (starts_with_any(*text, bytes))
        *text = slice_skip(*text, 1);
}

static struct slice take_before_any(struct slice *text, const char *bytes) {
    struct slice whole = *text;
    while (text->length && !starts_with_any(*text, bytes))
        *text = slice_skip(*text, 1);
    return slice_first(whole, whole.length - text->length);
}

/* A quoted value may span lines. Only a comment may follow it, so a stray quote takes no later line in. */
static void take_quoted(struct slice *text, struct assignment *assignment) {
    char quote = text->data[0];
    size_t end = 1;
    while (end < text->length && text->data[end] != quote)
        end += quote == '"' && text->data[end] == '\\' ? 2 : 1;
    if (end >= text->length)
        return;
    struct slice rest = slice_skip(*text, end + 1);
    skip_any(&rest, BLANKS);
    if (rest.length && !starts_with_any(rest, LINE_ENDS "#"))
        return;
    assignment->quote = quote;
    assignment->text = (struct slice){text->data + 1, end - 1};
    *text = rest;
}

static struct assignment take_assignment(struct slice *text) {
    struct assignment assignment = {.name = take_before_any(text, BLANKS LINE_ENDS "=:#")};
    skip_any(text, BLANKS);
    if (slice_equals(assignment.name, SLICE("export")) && !starts_with_any(*text, "=")) {
        assignment.name = take_before_any(text, BLANKS LINE_ENDS "=:#");
        skip_any(text, BLANKS);
    }
    assignment.has_equals_sign = slice_take_prefix(text, SLICE("="));
    struct slice value = *text;
    skip_any(&value, BLANKS);
    if (assignment.has_equals_sign && starts_with_any(value, QUOTES))
        take_quoted(&value, &assignment);
    if (assignment.quote)
        *text = value;
    struct slice rest_of_line = take_before_any(text, LINE_ENDS);
    assignment.text = assignment.quote ? assignment.text : rest_of_line;
    return assignment;
}

/* These three return what keeps the value from being read, or NULL. */

static const char *check_expansion(struct slice rest) {
    bool is_expanded = slice_take_prefix(&rest, SLICE("$")) && rest.length &&
                       (ascii_is_alphanumeric(rest.data[0]) || starts_with_any(rest, "_{($"));
    return is_expanded || starts_with_any(rest, "`")
               ? "has a $ or a backquote, which only some programs expand" USE_SINGLE_QUOTES
               : NULL;
}

static const char *decode_bare(struct slice text, struct buffer *value) {
    size_t length = 0;
    for (; length < text.length; length++) {
        struct slice rest = slice_skip(text, length);
        if (rest.data[0] == '#' && length && slice_has(SLICE(BLANKS), text.data[length - 1]))
            break;
        if (rest.data[0] == '#')
            return "has a # that only some programs take for a comment; put a space before a comment, or the "
                   "value in single quotes";
        if (starts_with_any(rest, "\"'"))
            return "has a quote that is not closed, or text outside its quotes";
        if (rest.data[0] == '\\')
            return "has a backslash, which programs read differently" USE_SINGLE_QUOTES;
        if (check_expansion(rest))
            return check_expansion(rest);
    }
    struct slice bare = slice_trim(slice_first(text, length));
    if (slice_ends_with(bare, SLICE(";")))
        return "ends in a semicolon, which only a shell drops; remove it, or put the value in single quotes";
    buffer_append(value, bare);
    return NULL;
}

static const char *decode_quoted(struct slice text, char quote, struct buffer *value) {
    if (quote == '`')
        return check_expansion(SLICE("`"));
    while (text.length) {
        if (quote == '"' && check_expansion(text))
            return check_expansion(text);
        if (slice_take_prefix(&text, SLICE("\r\n")) ||
            (quote == '"' && slice_take_prefix(&text, SLICE("\\n")))) {
            buffer_append_byte(value, '\n'); /* as in a PEM key; a secret that is sent can have none */
            continue;
        }
        if (quote == '"' && slice_take_prefix(&text, SLICE("\\")) && !starts_with_any(text, "\"\\"))
            return "has a backslash, which programs read differently" USE_SINGLE_QUOTES;
        buffer_append_byte(value, text.data[0]);
        text = slice_skip(text, 1);
    }
    return NULL;
}

static unsigned line_at(struct slice text, const char *place) {
    unsigned line = 1;
    for (const char *byte = text.data; byte < place; byte++)
        line += byte[0] == '\n' || (byte[0] == '\r' && byte[1] != '\n');
    return line;
}

bool dotenv_read(struct slice text, const char *name, struct buffer *value, struct error *error) {
    AUTO_BUFFER struct buffer decoded = {.is_secret = true};
    const char *first = NULL;
    for (struct slice rest = text; skip_any(&rest, BLANKS LINE_ENDS), rest.length;) {
        struct assignment line = take_assignment(&rest);
        /* A name alone, as in `export NAME`, sets nothing. */
        if (!slice_equals(line.name, slice_of(name)) || (!line.has_equals_sign && !line.text.length))
            continue;
        buffer_clear(&decoded);
        const char *problem = !line.has_equals_sign ? "has no = after it; write NAME=VALUE"
                              : line.quote          ? decode_quoted(line.text, line.quote, &decoded)
                                                    : decode_bare(line.text, &decoded);
        if (problem)
            return fail(error, "%s on line %u %s", name, line_at(text, line.name.data), problem);
        if (first && !slice_equals(buffer_slice(value), buffer_slice(&decoded)))
            return fail(error,
                        "%s has different values on lines %u and %u, and programs differ on which counts; "
                        "remove one",
                        name, line_at(text, first), line_at(text, line.name.data));
        if (!first && buffer_length(&decoded)) { /* an empty one before it is left from a template */
            first = line.name.data;
            buffer_append(value, buffer_slice(&decoded));
        }
    }
    return true;
}
