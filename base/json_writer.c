#include "base/json_writer.h"

#include "base/utf8.h"

enum {
    ESCAPE_SIZE = sizeof "\\u0000" - 1
};

static void begin(struct json_writer *writer, struct slice opener) {
    json_write_raw(writer, opener);
    writer->needs_comma = false;
}

static void end(struct json_writer *writer, char closer) {
    buffer_append_byte(writer->out, closer);
    writer->needs_comma = true;
}

void json_begin_object(struct json_writer *writer) {
    begin(writer, SLICE("{"));
}

void json_end_object(struct json_writer *writer) {
    end(writer, '}');
}

void json_begin_array(struct json_writer *writer) {
    begin(writer, SLICE("["));
}

void json_end_array(struct json_writer *writer) {
    end(writer, ']');
}

struct json_writer *json_write_key(struct json_writer *writer, struct slice key) {
    json_write_text(writer, key);
    buffer_append_byte(writer->out, ':');
    return json_end_key(writer);
}

/* Returns the end of what it wrote. */
static char *put_escape(char *out, uint8_t byte) {
    *out++ = '\\';
    if (byte == '"' || byte == '\\') {
        *out++ = (char)byte;
        return out;
    }
    out = mempcpy(out, "u00", 3);
    *out++ = "0123456789ABCDEF"[byte >> 4];
    *out++ = "0123456789ABCDEF"[byte & 15];
    return out;
}

/* JSON allows DEL and the C1 controls as they are, but a terminal would act on them. */
static bool needs_escape(uint32_t point) {
    return point < 0x20 || point == '"' || point == '\\' || (point >= 0x7f && point < 0xa0);
}

void json_write_text(struct json_writer *writer, struct slice text) {
    json_write_raw(writer, SLICE("\""));
    while (text.length) {
        uint32_t point = 0;
        size_t size = utf8_decode(text, &point);
        char *start = buffer_reserve(writer->out, ESCAPE_SIZE);
        char *out = !size                 ? start + utf8_encode(UTF8_REPLACEMENT, start)
                    : point == '\n'       ? mempcpy(start, "\\n", 2)
                    : needs_escape(point) ? put_escape(start, (uint8_t)point)
                                          : mempcpy(start, text.data, size);
        buffer_commit(writer->out, (size_t)(out - start));
        text = slice_skip(text, size ? size : 1);
    }
    buffer_append_byte(writer->out, '"');
}

void json_write_string(struct json_writer *writer, const char *string) {
    if (string)
        json_write_text(writer, slice_of(string));
    else
        json_write_null(writer);
}

void json_write_bytes(struct json_writer *writer, struct slice bytes) {
    json_write_raw(writer, SLICE("\""));
    char *start = buffer_reserve(writer->out, ESCAPE_SIZE * bytes.length + 1);
    char *out = start;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        if (byte >= 0x80 || needs_escape(byte))
            out = put_escape(out, byte);
        else
            *out++ = (char)byte;
    }
    *out++ = '"';
    buffer_commit(writer->out, (size_t)(out - start));
}

void json_write_number(struct json_writer *writer, uint64_t number) {
    json_write_raw(writer, SLICE(""));
    buffer_append_number(writer->out, number, 10);
}

void json_write_signed(struct json_writer *writer, int64_t number) {
    json_write_raw(writer, number < 0 ? SLICE("-") : SLICE(""));
    buffer_append_number(writer->out, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

void json_write_boolean(struct json_writer *writer, bool value) {
    json_write_raw(writer, value ? SLICE("true") : SLICE("false"));
}

void json_write_null(struct json_writer *writer) {
    json_write_raw(writer, SLICE("null"));
}

void json_write_strings(struct json_writer *writer, const string_vector *strings) {
    json_begin_array(writer);
    vector_each (string, strings)
        json_write_string(writer, *string);
    json_end_array(writer);
}
