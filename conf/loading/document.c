#include "conf/loading/document.h"

#include "base/json_writer.h"
#include "base/table.h"

#include <yaml.h>

/* Aliases may make a document this much larger than its text, and no more. */
enum {
    EXPANSION_FACTOR = 20,
    EXPANSION_ALLOWANCE = 1 << 20,
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct arena *arena;
    struct table anchors;
    const char *file;
    struct slice text;
    size_t size_limit;
    struct error *error;
};

const struct node *mapping_find(const struct node *mapping, const char *key) {
    for (size_t i = 0; i < mapping->children.count; i += 2)
        if (strcmp(mapping->children.items[i]->text, key) == 0)
            return mapping->children.items[i + 1];
    return NULL;
}

static void write_json(struct json_writer *json, const struct node *node) {
    if (node->kind == NODE_LIST) {
        json_begin_array(json);
        vector_each (item, &node->children)
            write_json(json, *item);
        json_end_array(json);
    } else if (node->kind == NODE_MAPPING) {
        json_begin_object(json);
        for (size_t i = 0; i < node->children.count; i += 2)
            write_json(json_write_key(json, slice_of(node->children.items[i]->text)),
                       node->children.items[i + 1]);
        json_end_object(json);
    } else {
        json_write_string(json, node->kind == NODE_TEXT ? node->text : "");
    }
}

const char *node_as_json(struct arena *arena, const struct node *node) {
    AUTO_BUFFER struct buffer text = {0};
    write_json(&(struct json_writer){&text}, node);
    return arena_format(arena, "%s", buffer_string(&text));
}

static struct place place_of(const struct reader *reader, yaml_mark_t mark) {
    return (struct place){
        .file = reader->file, .line = (unsigned)mark.line + 1, .column = (unsigned)mark.column + 1};
}

/* Text pasted from a web page often has non-breaking spaces. YAML takes one for a letter, and reports an
 * error on that line or the next. Returns 0 if neither line has one. */
static unsigned line_with_odd_space(const struct reader *reader, unsigned error_line) {
    struct slice rest = reader->text;
    for (unsigned number = 1; number <= error_line && rest.length; number++) {
        struct slice line = slice_take_until(&rest, '\n');
        if (number + 1 >= error_line && memmem(line.data, line.length, "\u00a0", strlen("\u00a0")))
            return number;
    }
    return 0;
}

static bool explain_syntax_error(const struct reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR)
        return fail(reader->error, "%s: %s at byte %zu; save the file as UTF-8", reader->file, problem,
                    parser->problem_offset);
    struct place place = place_of(reader, parser->problem_mark);
    int next = parser->error == YAML_SCANNER_ERROR && parser->unread ? *parser->buffer.pointer : 0;
    unsigned odd_line = line_with_odd_space(reader, place.line);
    if (odd_line)
        return fail_at(reader->error, &place, "%s; line %u has a non-breaking space", problem, odd_line);
    if (next == '`' || next == '@')
        return fail_at(reader->error, &place, "nothing in YAML starts with %c; remove it, or use quotes",
                       next);
    if (next == '\t')
        return fail_at(reader->error, &place, "YAML does not allow a tab here; indent with spaces");
    if (parser->context && strstr(parser->context, "alias"))
        return fail_at(reader->error, &place, "a value that starts with * must be in quotes");
    if (!parser->context)
        return fail_at(reader->error, &place, "%s", problem);
    return fail_at(reader->error, &place, "%s, %s that starts on line %zu", problem, parser->context,
                   parser->context_mark.line + 1);
}

static bool advance(struct reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || explain_syntax_error(reader);
}

static bool read_scalar(struct reader *reader, struct node *node) {
    const yaml_event_t *event = &reader->event;
    struct slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (slice_has(text, 0))
        return fail_at(reader->error, &node->place, "a value may not have a NUL character");
    bool is_null =
        event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (!text.length || slice_equals(text, SLICE("~")) || slice_equals_any_case(text, SLICE("null")));
    node->kind = is_null ? NODE_EMPTY : NODE_TEXT;
    node->text = arena_copy(reader->arena, text.data, text.length);
    node->expanded_size += text.length;
    return true;
}

/* Adds the keys of `other` that the mapping lacks. */
static bool merge(struct reader *reader, struct node *mapping, struct table *keys, const struct node *other) {
    if (other->kind == NODE_LIST) {
        vector_each (item, &other->children)
            if (!merge(reader, mapping, keys, *item))
                return false;
        return true;
    }
    if (other->kind != NODE_MAPPING)
        return fail_at(reader->error, &other->place, "<< takes a mapping, or a list of them");
    for (size_t i = 0; i < other->children.count; i += 2) {
        const struct node *key = other->children.items[i];
        if (table_get(keys, NULL, slice_of(key->text)))
            continue;
        table_put(keys, NULL, slice_of(key->text), (void *)key);
        vector_push(reader->arena, &mapping->children, key);
        vector_push(reader->arena, &mapping->children, other->children.items[i + 1]);
    }
    return true;
}

static bool check_and_merge_keys(struct reader *reader, struct node *mapping) {
    AUTO_TABLE struct table keys = {0};
    const struct node *merged = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < mapping->children.count; i += 2) {
        const struct node *key = mapping->children.items[i];
        const struct node *value = mapping->children.items[i + 1];
        if (key->kind != NODE_TEXT)
            return fail_at(reader->error, &key->place, "a key must be a word");
        const struct node *earlier = table_get(&keys, NULL, slice_of(key->text));
        if (earlier)
            return fail_at(reader->error, &key->place, "the key '%s' is repeated; it is already on line %u",
                           key->text, earlier->place.line);
        table_put(&keys, NULL, slice_of(key->text), (void *)key);
        if (strcmp(key->text, "<<") == 0) {
            merged = value;
        } else {
            mapping->children.items[kept++] = key;
            mapping->children.items[kept++] = value;
        }
    }
    mapping->children.count = kept;
    return !merged || merge(reader, mapping, &keys, merged);
}

static bool read_node(struct reader *reader, unsigned depth, const struct node **result);

static bool read_collection(struct reader *reader, unsigned depth, struct node *node) {
    if (depth == DOCUMENT_DEPTH_LIMIT)
        return fail_at(reader->error, &node->place, "nested more than %d deep", DOCUMENT_DEPTH_LIMIT);
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAPPING : NODE_LIST;
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT || reader->event.type == YAML_SEQUENCE_END_EVENT)
            return node->kind == NODE_LIST || check_and_merge_keys(reader, node);
        const struct node *child = NULL;
        if (!read_node(reader, depth + 1, &child))
            return false;
        vector_push(reader->arena, &node->children, child);
        node->expanded_size += child->expanded_size;
        if (node->expanded_size > reader->size_limit)
            return fail_at(reader->error, &node->place, "aliases make the file more than %d times its size",
                           EXPANSION_FACTOR);
    }
    return false;
}

static const char *anchor_of(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    return (const char *)(event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
                                                                  : event->data.sequence_start.anchor);
}

static bool read_node(struct reader *reader, unsigned depth, const struct node **result) {
    struct place place = place_of(reader, reader->event.start_mark);
    if (reader->event.type == YAML_ALIAS_EVENT) {
        const char *name = (const char *)reader->event.data.alias.anchor;
        *result = table_get(&reader->anchors, NULL, slice_of(name));
        return *result || fail_at(reader->error, &place, "there is no anchor &%s before this alias", name);
    }
    struct slice anchor = slice_of(anchor_of(&reader->event));
    anchor.data = anchor.length ? arena_copy(reader->arena, anchor.data, anchor.length) : NULL;
    struct node *node = arena_new(reader->arena, sizeof *node);
    *node = (struct node){.place = place, .expanded_size = 1};
    *result = node;
    if (!(reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader, node)
                                                  : read_collection(reader, depth, node)))
        return false;
    if (anchor.length) {
        table_remove(&reader->anchors, NULL, anchor);
        table_put(&reader->anchors, NULL, anchor, node);
    }
    return true;
}

/* An empty document is ignored, since a "---" at the end of the file starts one. */
static bool read_stream(struct reader *reader, const struct node **root) {
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct node *document = NULL;
        if (!advance(reader) || !read_node(reader, 0, &document))
            return false;
        if (document->kind == NODE_EMPTY)
            continue;
        if ((*root)->kind != NODE_EMPTY)
            return fail_at(reader->error, &document->place,
                           "a second YAML document starts here; remove the --- above it");
        *root = document;
    }
    return false;
}

const struct node *document_parse(struct arena *arena, const char *file, struct slice text,
                                  struct error *error) {
    static const struct node empty = {.kind = NODE_EMPTY};
    struct reader reader = {.arena = arena,
                            .file = file,
                            .text = text,
                            .size_limit = EXPANSION_FACTOR * text.length + EXPANSION_ALLOWANCE,
                            .error = error};
    memory_require(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(text.length ? text.data : ""),
                                 text.length);
    const struct node *root = &empty;
    bool is_read = read_stream(&reader, &root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    table_free(&reader.anchors);
    return is_read ? root : NULL;
}
