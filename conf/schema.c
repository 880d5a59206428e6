#include "conf/schema.h"

#include "conf/loading/loader.h"

#define SCALAR "\"string\",\"number\",\"boolean\""

static void write_shape(const struct shape *shape, struct buffer *out);

static void write_keys(const struct key *keys, struct buffer *out) {
    buffer_append(out, SLICE(",\"additionalProperties\":false,\"properties\":{"));
    for (const struct key *key = keys; key->name; key++) {
        buffer_append_format(out, "%s\"%s\":", key == keys ? "" : ",", key->name);
        if (key->read == read_boolean)
            buffer_append(out, SLICE("{\"type\":[\"boolean\",\"string\"]}"));
        else
            write_shape(key->shape ? key->shape : &text_shape, out);
    }
    buffer_append_byte(out, '}');
}

/* As examples, since the loader takes them in any letter case. */
static void write_choices(const char *const *choices, struct buffer *out) {
    for (const char *const *choice = choices; choice && *choice; choice++)
        buffer_append_format(out, "%s\"%s\"%s", choice == choices ? ",\"examples\":[" : ",", *choice,
                             choice[1] ? "" : "]");
}

static void write_shape(const struct shape *shape, struct buffer *out) {
    static const char *const types[] = {[SHAPE_TEXT] = SCALAR,
                                        [SHAPE_MAPPING] = "\"object\",\"null\"",
                                        [SHAPE_TEXT_OR_MAPPING] = "\"object\",\"string\"",
                                        [SHAPE_NAMED] = "\"object\",\"null\""};
    if (shape->kind == SHAPE_ANY) {
        buffer_append(out, SLICE("{}"));
    } else if (shape->kind == SHAPE_LIST) { /* one item may stand for a list */
        buffer_append(out, SLICE("{\"if\":{\"type\":[\"array\",\"null\"]},\"then\":{\"items\":"));
        write_shape(shape->item, out);
        buffer_append(out, SLICE("},\"else\":"));
        write_shape(shape->item, out);
        buffer_append_byte(out, '}');
    } else {
        buffer_append_format(out, "{\"type\":[%s]", types[shape->kind]);
        write_choices(shape->choices, out);
        if (shape->keys)
            write_keys(shape->keys, out);
        if (shape->item) {
            buffer_append(out, SLICE(",\"additionalProperties\":"));
            write_shape(shape->item, out);
        }
        buffer_append_byte(out, '}');
    }
}

void schema_write(struct buffer *out) {
    buffer_append(out, SLICE("{\"$schema\":\"http://json-schema.org/draft-07/schema#\",\"title\":\"credproxy "
                             "policy\",\"type\":[\"object\",\"null\"]"));
    write_keys(policy_shape.keys, out);
    buffer_append(out, SLICE("}\n"));
}
