#include "proxy/inspect/inspection.h"

#include "base/memory.h"
#include "base/table.h"
#include "proxy/json.h"

#include <stdlib.h>

enum {
    DETAIL_LIMIT = 200,
    JSON_VALUE_LIMIT = 100000,
};

bool inspection_refuse(struct inspection *inspection, enum reason reason, struct slice detail) {
    if (!inspection->reason) {
        inspection->reason = reason;
        buffer_append_percent_encoded(&inspection->detail, slice_first(detail, DETAIL_LIMIT), " /_-.,:;@'`+");
    }
    return false;
}

bool inspection_doubt(struct inspection *inspection, const char *problem) {
    return inspection_refuse(inspection, REASON_UNREADABLE_BODY, slice_of(problem));
}

bool inspection_expect_type(struct inspection *inspection, const char *type) {
    const struct fields *fields = &inspection->request->fields;
    for (const struct field *field = NULL; (field = fields_find(fields, FIELD_CONTENT_ENCODING, field));)
        if (!slice_equals_any_case(field->value, SLICE("identity")))
            return inspection_doubt(inspection, "it has a Content-Encoding");
    if (!type)
        return true;
    const struct field *field = fields_find(fields, FIELD_CONTENT_TYPE, NULL);
    struct slice rest = field ? field->value : SLICE("");
    bool is_type = slice_equals_any_case(slice_trim(slice_take_until(&rest, ';')), slice_of(type));
    rest = slice_trim(rest);
    if (field && is_type && !fields_find(fields, FIELD_CONTENT_TYPE, field) && !slice_has(field->name, '_') &&
        (!rest.length || slice_equals_any_case(rest, SLICE("charset=utf-8")) ||
         slice_equals_any_case(rest, SLICE("charset=\"utf-8\""))))
        return true;
    AUTO_FREE char *problem = memory_format("its Content-Type is not %s, in UTF-8", type);
    return inspection_doubt(inspection, problem);
}

/* As Go's reader compares keys: the long s and the Kelvin sign count as s and k. */
static struct slice fold(const char *key, struct buffer *out) {
    buffer_clear(out);
    for (struct slice rest = slice_of(key); rest.length;) {
        if (slice_take_prefix(&rest, SLICE("\u017f"))) {
            buffer_append_byte(out, 's');
        } else if (slice_take_prefix(&rest, SLICE("\u212a"))) {
            buffer_append_byte(out, 'k');
        } else {
            buffer_append_byte(out, ascii_lower(rest.data[0]));
            rest = slice_skip(rest, 1);
        }
    }
    return buffer_slice(out);
}

static bool repeats_a_key(json_t *value, struct table *seen, struct buffer *scratch) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (repeats_a_key(json_array_get(value, i), seen, scratch))
            return true;
    for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member)) {
        struct slice key = fold(json_object_iter_key(member), scratch);
        if (table_get(seen, value, key))
            return true;
        table_put(seen, value, key, value);
        if (repeats_a_key(json_object_iter_value(member), seen, scratch))
            return true;
    }
    return false;
}

bool json_has_too_many_values(struct slice text) {
    size_t count = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        i += is_in_string && byte == '\\';
        is_in_string ^= byte == '"';
        count += !is_in_string && (byte == ',' || byte == '[' || byte == '{');
    }
    return count > JSON_VALUE_LIMIT;
}

void inspection_read_calls(struct inspection *inspection, struct slice body,
                           bool (*check)(struct inspection *, json_t *call)) {
    if (!inspection_expect_type(inspection, "application/json"))
        return;
    if (json_has_too_many_values(body)) {
        inspection_refuse(inspection, REASON_BODY_TOO_LARGE, SLICE("100,000 JSON values"));
        return;
    }
    AUTO_JSON json_t *root = json_read(body, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL);
    AUTO_TABLE struct table seen = {0};
    AUTO_BUFFER struct buffer scratch = {0};
    if (!root || repeats_a_key(root, &seen, &scratch))
        inspection_doubt(inspection, "it is not JSON, or it repeats a key");
    for (size_t i = 0; !inspection->reason && i < (json_is_array(root) ? json_array_size(root) : 1); i++) {
        json_t *call = json_is_array(root) ? json_array_get(root, i) : root;
        if (json_is_object(call))
            check(inspection, call);
        else
            inspection_doubt(inspection, "a call in it is not a JSON object");
    }
}

json_t *inspection_member(struct inspection *inspection, json_t *object, const char *key) {
    AUTO_BUFFER struct buffer scratch = {0};
    json_t *exact = json_object_get(object, key);
    for (void *member = json_object_iter(object); member && !exact;
         member = json_object_iter_next(object, member))
        if (slice_equals_any_case(fold(json_object_iter_key(member), &scratch), slice_of(key)))
            inspection_doubt(inspection, "a key is not in its usual letter case");
    return exact;
}

static void refuse_size(struct inspection *inspection) {
    inspection_refuse(inspection, REASON_BODY_TOO_LARGE, SLICE("4 MiB"));
}

bool inspect(struct inspection *inspection, struct slice body, bool is_whole) {
    const struct message *request = inspection->request;
    enum body_kind kind = inspection->rules->kind;
    if (kind == BODY_GIT && inspect_git(inspection, body, is_whole))
        return true;
    if (body.length > INSPECTED_SIZE_LIMIT ||
        (kind != BODY_GIT && request->has_length && request->length > INSPECTED_SIZE_LIMIT))
        refuse_size(inspection);
    else if (is_whole)
        (kind == BODY_MCP ? inspect_mcp : inspect_graphql)(inspection, body);
    return is_whole || inspection->reason;
}

void inspection_free(struct inspection *inspection) {
    if (!inspection)
        return;
    buffer_free(&inspection->detail);
    buffer_free(&inspection->answer);
    free(inspection);
}
