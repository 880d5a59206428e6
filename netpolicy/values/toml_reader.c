#include "base/table.h"
#include "base/utf8.h"
#include "netpolicy/values/toml.h"

#include <ctype.h>

struct reader {
    struct arena *arena;
    const char *at; /* the text ends with a NUL */
    struct table members;
    struct buffer text;
    const char *problem;
};

/* Where a key leads, or a header. */
struct position {
    struct value *map;
    const char *key;
    size_t depth;
};

static bool refuse(struct reader *reader, const char *problem) {
    reader->problem = problem;
    return false;
}

static bool take(struct reader *reader, const char *mark) {
    bool is_there = strncmp(reader->at, mark, strlen(mark)) == 0;
    reader->at += is_there ? strlen(mark) : 0;
    return is_there;
}

static void skip_spaces(struct reader *reader) {
    reader->at += strspn(reader->at, " \t");
}

static void skip_blank_lines(struct reader *reader) {
    while (*(reader->at += strspn(reader->at, " \t\r\n")) == '#')
        reader->at += strcspn(reader->at, "\n");
}

static bool read_escape(struct reader *reader, bool has_many_lines) {
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\x1b\"\\";
    if (has_many_lines && reader->at[strspn(reader->at, " \t\r")] == '\n') {
        reader->at += strspn(reader->at, " \t\r\n");
        return true;
    }
    const char *letter = *reader->at ? strchr(letters, *reader->at) : NULL;
    if (letter) {
        reader->at++;
        buffer_append_byte(&reader->text, meanings[letter - letters]);
        return true;
    }
    int digits = take(reader, "x") ? 2 : take(reader, "u") ? 4 : take(reader, "U") ? 8 : 0;
    uint32_t point = 0;
    for (; digits && ascii_hex_value(*reader->at) >= 0; digits--)
        point = point << 4 | (uint32_t)ascii_hex_value(*reader->at++);
    if (digits || !point || point > 0x10ffff || (point & ~0x7ffU) == 0xd800)
        return refuse(reader, "a string has a wrong escape");
    buffer_commit(&reader->text, utf8_encode(point, buffer_reserve(&reader->text, UTF8_SIZE_LIMIT)));
    return true;
}

static bool read_string(struct reader *reader, const char **text) {
    char quote = *reader->at;
    const char *mark = quote == '"' ? "\"\"\"" : "'''";
    bool has_many_lines = take(reader, mark);
    reader->at += has_many_lines ? 0 : 1;
    if (has_many_lines && !take(reader, "\n"))
        take(reader, "\r\n");
    buffer_clear(&reader->text);
    /* A string of many lines may end with one or two quotes of its own. */
    while (has_many_lines ? strncmp(reader->at, mark, 3) != 0 || reader->at[3] == quote
                          : *reader->at != quote) {
        if (!*reader->at || (*reader->at == '\n' && !has_many_lines))
            return refuse(reader, "a string does not end");
        if (has_many_lines && take(reader, "\r\n"))
            buffer_append_byte(&reader->text, '\n');
        else if (quote != '"' || !take(reader, "\\"))
            buffer_append_byte(&reader->text, *reader->at++);
        else if (!read_escape(reader, has_many_lines))
            return false;
    }
    reader->at += has_many_lines ? 3 : 1;
    *text = arena_copy(reader->arena, buffer_slice(&reader->text).data, buffer_length(&reader->text));
    return true;
}

static const char *read_bare(struct reader *reader, const char *punctuation) {
    const char *start = reader->at;
    while (*reader->at && (ascii_is_alphanumeric(*reader->at) || strchr(punctuation, *reader->at)))
        reader->at++;
    return reader->at > start ? arena_copy(reader->arena, start, (size_t)(reader->at - start)) : NULL;
}

static struct value *member_at(struct reader *reader, const struct position *position, enum value_kind kind) {
    struct value *member = table_get(&reader->members, position->map, slice_of(position->key));
    if (!member) {
        member = value_add(reader->arena, position->map, position->key, value_new(reader->arena, kind, NULL));
        table_put(&reader->members, position->map, slice_of(position->key), member);
    }
    return member;
}

/* Moves into the table at the position, which for an array of tables is the last. */
static bool descend(struct reader *reader, struct position *position) {
    struct value *member = member_at(reader, position, VALUE_MAP);
    if (member->kind == VALUE_LIST && member->items.count)
        member = member->items.items[member->items.count - 1];
    position->map = member;
    if (++position->depth > VALUE_DEPTH_LIMIT)
        return refuse(reader, "it nests too deep");
    return member->kind == VALUE_MAP || refuse(reader, "a key is given twice");
}

static bool read_key(struct reader *reader, struct position *position) {
    for (;;) {
        skip_spaces(reader);
        if (*reader->at == '"' || *reader->at == '\'' ? !read_string(reader, &position->key)
                                                      : !(position->key = read_bare(reader, "-_")))
            return refuse(reader, reader->problem ? reader->problem : "a key is missing");
        skip_spaces(reader);
        if (!take(reader, "."))
            return true;
        if (!descend(reader, position))
            return false;
    }
}

static bool read_pair(struct reader *reader, struct position position);
static bool read_value(struct reader *reader, struct value *value, size_t depth);

static bool read_items(struct reader *reader, struct value *value, size_t depth) {
    const char *end = value->kind == VALUE_MAP ? "}" : "]";
    if (depth > VALUE_DEPTH_LIMIT)
        return refuse(reader, "it nests too deep");
    for (skip_blank_lines(reader); !take(reader, end); skip_blank_lines(reader)) {
        if (value->kind == VALUE_MAP ? !read_pair(reader, (struct position){value, .depth = depth})
                                     : !read_value(reader,
                                                   value_add(reader->arena, value, NULL,
                                                             value_new(reader->arena, VALUE_BARE, NULL)),
                                                   depth))
            return false;
        skip_blank_lines(reader);
        if (!take(reader, ",") && *reader->at != *end)
            return refuse(reader, "a comma or a closing bracket is missing");
    }
    return true;
}

static bool read_value(struct reader *reader, struct value *value, size_t depth) {
    if (*reader->at == '"' || *reader->at == '\'') {
        value->kind = VALUE_TEXT;
        return read_string(reader, &value->text);
    }
    if (*reader->at == '[' || *reader->at == '{') {
        value->kind = *reader->at++ == '[' ? VALUE_LIST : VALUE_MAP;
        return read_items(reader, value, depth + 1);
    }
    const char *text = read_bare(reader, "-+_.:");
    if (text && reader->at[0] == ' ' && ascii_is_digit(reader->at[1])) { /* a date and its time */
        reader->at++;
        text = arena_format(reader->arena, "%s %s", text, read_bare(reader, "-+.:"));
    }
    value->text = text;
    if (!text)
        return refuse(reader, "a value is missing");
    return !isalpha((unsigned char)text[0]) || strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ||
           strcmp(text, "inf") == 0 || strcmp(text, "nan") == 0 || refuse(reader, "a string has no quotes");
}

static bool read_pair(struct reader *reader, struct position position) {
    if (!read_key(reader, &position))
        return false;
    if (!take(reader, "="))
        return refuse(reader, "a key has no = after it");
    if (table_get(&reader->members, position.map, slice_of(position.key)))
        return refuse(reader, "a key is given twice");
    skip_spaces(reader);
    return read_value(reader, member_at(reader, &position, VALUE_BARE), position.depth);
}

static bool read_header(struct reader *reader, struct position *position) {
    bool is_in_array = take(reader, "[");
    if (!read_key(reader, position))
        return false;
    if (!take(reader, is_in_array ? "]]" : "]"))
        return refuse(reader, "a table's name has no closing bracket");
    struct value *member = member_at(reader, position, is_in_array ? VALUE_LIST : VALUE_MAP);
    if (member->kind != (is_in_array ? VALUE_LIST : VALUE_MAP))
        return refuse(reader, "a key is given twice");
    if (is_in_array)
        value_add(reader->arena, member, NULL, value_new(reader->arena, VALUE_MAP, NULL));
    return descend(reader, position);
}

static bool read_lines(struct reader *reader, struct value *top) {
    struct position table = {top};
    for (skip_blank_lines(reader); *reader->at; skip_blank_lines(reader)) {
        bool is_header = take(reader, "[");
        if (is_header)
            table = (struct position){top};
        if (!(is_header ? read_header(reader, &table) : read_pair(reader, table)))
            return false;
        skip_spaces(reader);
        if (!strchr("#\r\n", *reader->at))
            return refuse(reader, "a line goes on after its value");
    }
    return true;
}

struct value *value_read_toml(struct arena *arena, struct slice text, struct error *error) {
    const char *start = arena_copy(arena, text.data, text.length);
    struct reader reader = {.arena = arena, .at = start};
    struct value *top = value_new(arena, VALUE_MAP, NULL);
    bool is_read = utf8_is_valid(text) && !slice_has(text, 0) ? read_lines(&reader, top)
                                                              : refuse(&reader, "it is not UTF-8 text");
    for (const char *at = start; is_read && (at = strchr(at, '\r')); at++)
        is_read =
            at[1] == '\n' || (reader.at = at, refuse(&reader, "a line ends with a carriage return alone"));
    table_free(&reader.members);
    buffer_free(&reader.text);
    if (is_read)
        return top;
    error_set(error, "this is not TOML: %s", reader.problem);
    for (error->line = 1; start < reader.at; start++)
        error->line += *start == '\n';
    return NULL;
}
