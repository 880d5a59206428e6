#include "base/json_writer.h"
#include "netpolicy/values/toml.h"

/* TOML has all the escapes that our JSON uses. */
static void write_string(const char *text, struct buffer *out) {
    json_write_string(&(struct json_writer){out}, text);
}

static void write_key(const char *key, struct buffer *out) {
    if (slice_is_word(slice_of(key), "-_"))
        buffer_append(out, slice_of(key));
    else
        write_string(key, out);
}

static void write_inline(const struct value *value, struct buffer *out) {
    if (value->key) {
        write_key(value->key, out);
        buffer_append(out, SLICE(" = "));
    }
    if (value->kind == VALUE_TEXT) {
        write_string(value->text, out);
    } else if (value->kind == VALUE_BARE) {
        buffer_append(out, slice_of(value->text));
    } else {
        buffer_append_byte(out, value->kind == VALUE_MAP ? '{' : '[');
        vector_each (item, &value->items) {
            buffer_append(out, item == value->items.items ? SLICE("") : SLICE(", "));
            write_inline(*item, out);
        }
        buffer_append_byte(out, value->kind == VALUE_MAP ? '}' : ']');
    }
}

/* Each header repeats the names above it. Past this length, tables are written inline, so that the output
 * grows no faster than the input. */
enum {
    HEADER_LIMIT = 512
};

static void write_table(const struct value *map, struct slice name, struct buffer *out) {
    bool has_headers = name.length < HEADER_LIMIT;
    vector_each (item, &map->items) {
        if ((*item)->kind == VALUE_MAP && has_headers)
            continue;
        write_inline(*item, out);
        buffer_append_byte(out, '\n');
    }
    vector_each (item, &map->items) {
        if ((*item)->kind != VALUE_MAP || !has_headers)
            continue;
        AUTO_BUFFER struct buffer inner = {0};
        buffer_append_format(&inner, "%.*s%s", SLICE_ARGS(name), name.length ? "." : "");
        write_key((*item)->key, &inner);
        buffer_append_format(out, "\n[%s]\n", buffer_string(&inner));
        write_table(*item, buffer_slice(&inner), out);
    }
}

void value_write_toml(const struct value *map, struct buffer *out) {
    write_table(map, SLICE(""), out);
}
