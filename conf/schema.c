#include "conf/schema.h"

#include "base/json_writer.h"
#include "conf/loading/values.h"
#include "conf/top_level.h"

static void write_shape(struct json_writer *json, const struct shape *shape);

/* `words` ends with NULL. */
static void write_words(struct json_writer *json, const char *const *words) {
    json_begin_array(json);
    for (; *words; words++)
        json_write_string(json, *words);
    json_end_array(json);
}

/* Writes a schema that gives only the two types that a value may have. */
static void write_either_type(struct json_writer *json, const char *first, const char *second) {
    json_begin_object(json);
    write_words(JSON_KEY(json, "type"), (const char *[]){first, second, NULL});
    json_end_object(json);
}

static void write_keys(struct json_writer *json, const struct key *keys) {
    json_write_boolean(JSON_KEY(json, "additionalProperties"), false);
    json_begin_object(JSON_KEY(json, "properties"));
    for (const struct key *key = keys; key->name; key++) {
        json_write_key(json, slice_of(key->name));
        if (key->read == read_boolean)
            write_either_type(json, "boolean", "string");
        else
            write_shape(json, key->shape ? key->shape : &text_shape);
    }
    json_end_object(json);
}

/* A single item may stand for a list. */
static void write_list(struct json_writer *json, const struct shape *item) {
    write_either_type(JSON_KEY(json, "if"), "array", "null");
    json_begin_object(JSON_KEY(json, "then"));
    write_shape(JSON_KEY(json, "items"), item);
    json_end_object(json);
    write_shape(JSON_KEY(json, "else"), item);
}

static void write_members(struct json_writer *json, const struct shape *shape) {
    static const char *const types[][4] = {[SHAPE_TEXT] = {"string", "number", "boolean"},
                                           [SHAPE_MAPPING] = {"object", "null"},
                                           [SHAPE_TEXT_OR_MAPPING] = {"object", "string", "number"},
                                           [SHAPE_NAMED] = {"object", "null"}};
    write_words(JSON_KEY(json, "type"), types[shape->kind]);
    if (shape->choices) /* not an "enum", since the loader takes them in any letter case */
        write_words(JSON_KEY(json, "examples"), shape->choices);
    if (shape->keys)
        write_keys(json, shape->keys);
    if (shape->item)
        write_shape(JSON_KEY(json, "additionalProperties"), shape->item);
}

static void write_shape(struct json_writer *json, const struct shape *shape) {
    json_begin_object(json);
    if (shape->kind == SHAPE_LIST)
        write_list(json, shape->item);
    else if (shape->kind != SHAPE_ANY)
        write_members(json, shape);
    json_end_object(json);
}

void schema_write(struct buffer *out) {
    struct json_writer json = {out};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "$schema"), "http://json-schema.org/draft-07/schema#");
    json_write_string(JSON_KEY(&json, "title"), "credproxy policy");
    write_members(&json, MAPPING_OF(policy_keys));
    json_end_object(&json);
    buffer_append_byte(out, '\n');
}
