#include "netpolicy/values/json.h"

#include "base/json_reader.h"
#include "base/json_writer.h"

static size_t string_length(struct slice text) {
    size_t length = 1;
    while (length < text.length && text.data[length] != '"')
        length += text.data[length] == '\\' ? 2 : 1;
    return length < text.length ? length + 1 : text.length;
}

static size_t comment_length(struct slice text) {
    struct slice rest = text;
    if (slice_take_prefix(&rest, SLICE("//")))
        return slice_take_until(&text, '\n').length;
    const char *end = slice_take_prefix(&rest, SLICE("/*")) ? memmem(rest.data, rest.length, "*/", 2) : NULL;
    return end ? (size_t)(end + 2 - text.data) : 0;
}

/* Puts spaces in place of comments and trailing commas, so that every line keeps its number. */
static void blank_out_extras(char *text, size_t length) {
    char *comma = NULL;
    for (size_t at = 0; at < length;) {
        struct slice rest = {text + at, length - at};
        size_t comment = text[at] == '/' ? comment_length(rest) : 0;
        for (size_t end = at + comment; at < end; at++)
            text[at] = text[at] == '\n' ? '\n' : ' ';
        if (comment)
            continue;
        if (comma && (text[at] == '}' || text[at] == ']'))
            *comma = ' ';
        if (!slice_has(SLICE(" \t\r\n"), text[at]))
            comma = text[at] == ',' ? text + at : NULL;
        at += text[at] == '"' ? string_length(rest) : 1;
    }
}

struct builder {
    struct arena *arena;
    struct value *open[VALUE_DEPTH_LIMIT + 2]; /* the first is a list that takes the whole value */
    const char *key;
    struct buffer text;
};

/* A NUL would cut the text short, so it becomes a space. */
static const char *take_text(struct builder *builder) {
    struct slice gathered = buffer_slice(&builder->text);
    char *text = arena_copy(builder->arena, gathered.data, gathered.length);
    for (char *end = text; (end += strlen(end)) < text + gathered.length;)
        *end = ' ';
    buffer_clear(&builder->text);
    return text;
}

static void take_token(struct builder *builder, const struct json_token *token) {
    static const char *const literals[JSON_TOKEN_NULL + 1] = {
        [JSON_TOKEN_TRUE] = "true", [JSON_TOKEN_FALSE] = "false", [JSON_TOKEN_NULL] = "null"};
    buffer_append(&builder->text, literals[token->kind] ? slice_of(literals[token->kind]) : token->text);
    if (token->is_partial || token->kind == JSON_TOKEN_END_OBJECT || token->kind == JSON_TOKEN_END_ARRAY)
        return;
    const char *text = take_text(builder);
    if (token->kind == JSON_TOKEN_KEY) {
        builder->key = text;
        return;
    }
    enum value_kind kind = token->kind == JSON_TOKEN_BEGIN_OBJECT  ? VALUE_MAP
                           : token->kind == JSON_TOKEN_BEGIN_ARRAY ? VALUE_LIST
                           : token->kind == JSON_TOKEN_STRING      ? VALUE_TEXT
                                                                   : VALUE_BARE;
    builder->open[token->depth + 1] = value_add(builder->arena, builder->open[token->depth], builder->key,
                                                value_new(builder->arena, kind, text));
    builder->key = NULL;
}

struct value *value_read_json(struct arena *arena, struct slice text, struct error *error) {
    char *plain = arena_copy(arena, text.data, text.length);
    blank_out_extras(plain, text.length);
    struct slice rest = {plain, text.length};
    if (!slice_trim(rest).length)
        return value_new(arena, VALUE_MAP, NULL);

    AUTO_JSON_READER struct json_reader reader = {.depth_limit = VALUE_DEPTH_LIMIT,
                                                  .leniency = JSON_LONE_SURROGATES | JSON_ANY_BYTES};
    struct builder builder = {.arena = arena, .open = {value_new(arena, VALUE_LIST, NULL)}};
    uint64_t read = 0;
    for (struct json_token token; json_reader_next(&reader, &rest, true, &token); read = token.end)
        take_token(&builder, &token);
    buffer_free(&builder.text);
    if (!reader.problem)
        return builder.open[1];

    error_set(error, "this is not JSON: %s", reader.problem);
    read += strspn(plain + read, " \t\r\n,:");
    error->line = 1;
    for (size_t i = 0; i < read; i++)
        error->line += plain[i] == '\n';
    return NULL;
}

static void write_value(const struct value *value, int indent, struct buffer *out) {
    if (value->kind == VALUE_TEXT) {
        json_write_string(&(struct json_writer){out}, value->text);
        return;
    }
    if (value->kind == VALUE_BARE) {
        buffer_append(out, slice_of(value->text));
        return;
    }
    const char *brackets = value->kind == VALUE_MAP ? "{}" : "[]";
    buffer_append_byte(out, brackets[0]);
    vector_each (item, &value->items) {
        buffer_append_format(out, "%s\n%*s", item == value->items.items ? "" : ",", indent + 2, "");
        if (value->kind == VALUE_MAP)
            json_write_key(&(struct json_writer){out, .is_spaced = true}, slice_of((*item)->key));
        write_value(*item, indent + 2, out);
    }
    if (value->items.count)
        buffer_append_format(out, "\n%*s", indent, "");
    buffer_append_byte(out, brackets[1]);
}

void value_write_json(const struct value *value, struct buffer *out) {
    write_value(value, 0, out);
    buffer_append_byte(out, '\n');
}
