/* Appends JSON to a buffer, and places the commas. The caller pairs each begin with its end, and gives each
 * member of an object a key:
 *
 *     struct json_writer json = {&buffer};
 *     json_begin_object(&json);
 *     json_write_number(JSON_KEY(&json, "status"), 200);
 *     json_end_object(&json);
 */
#pragma once

#include "base/buffer.h"

struct json_writer {
    struct buffer *out;
    bool is_spaced;   /* puts a space after each comma and colon, for text that people read */
    bool needs_comma; /* the last thing written was a whole value */
};

/* Writes the comma that is due, and then text that is JSON already: a value, or some members or items with
 * commas between them. */
static inline void json_write_raw(struct json_writer *writer, struct slice json) {
    if (writer->needs_comma) {
        buffer_append_byte(writer->out, ',');
        if (writer->is_spaced)
            buffer_append_byte(writer->out, ' ');
    }
    buffer_append(writer->out, json);
    writer->needs_comma = true;
}

/* For JSON_KEY and json_write_key(). */
static inline struct json_writer *json_end_key(struct json_writer *writer) {
    if (writer->is_spaced)
        buffer_append_byte(writer->out, ' ');
    writer->needs_comma = false;
    return writer;
}

static inline struct json_writer *json_write_quoted_key(struct json_writer *writer, struct slice with_colon) {
    json_write_raw(writer, with_colon);
    return json_end_key(writer);
}

/* Both write a key and return the writer, ready for the member's value. JSON_KEY takes only a literal, which
 * it does not escape. json_write_key() escapes as json_write_text() does. */
#define JSON_KEY(writer, literal) json_write_quoted_key(writer, SLICE("\"" literal "\":"))
struct json_writer *json_write_key(struct json_writer *writer, struct slice key);

void json_begin_object(struct json_writer *writer);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer);
void json_end_array(struct json_writer *writer);

/* A string of UTF-8 text, with control characters escaped. A byte that is part of no character becomes
 * U+FFFD. */
void json_write_text(struct json_writer *writer, struct slice text);
/* The same for a C string, or null if it is NULL. */
void json_write_string(struct json_writer *writer, const char *string);
void json_write_strings(struct json_writer *writer, const string_vector *strings); /* an array */
/* A string in printable ASCII that loses nothing: each other byte becomes \u00XX. */
void json_write_bytes(struct json_writer *writer, struct slice bytes);
void json_write_number(struct json_writer *writer, uint64_t number);
void json_write_signed(struct json_writer *writer, int64_t number);
void json_write_boolean(struct json_writer *writer, bool value);
void json_write_null(struct json_writer *writer);
