#include "proxy/worker/inspect/inspection.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    DETAIL_LIMIT = 200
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

static bool expect_json(struct inspection *inspection) {
    const struct fields *fields = &inspection->request->fields;
    for (const struct field *field = NULL; (field = fields_find(fields, FIELD_CONTENT_ENCODING, field));)
        if (!slice_equals_any_case(field->value, SLICE("identity")))
            return inspection_doubt(inspection, "it has a Content-Encoding");
    struct slice rest = message_content_type(inspection->request);
    bool is_type = slice_equals_any_case(slice_trim(slice_take_until(&rest, ';')), SLICE("application/json"));
    rest = slice_trim(rest);
    if (is_type && !message_has_doubtful_type(inspection->request) &&
        (!rest.length || slice_equals_any_case(rest, SLICE("charset=utf-8")) ||
         slice_equals_any_case(rest, SLICE("charset=\"utf-8\""))))
        return true;
    return inspection_doubt(inspection, "its Content-Type is not application/json, in UTF-8");
}

static struct slice fold(struct slice key, struct buffer *out) {
    buffer_clear(out);
    while (key.length)
        buffer_append_byte(out, slice_take_folded(&key));
    return buffer_slice(out);
}

void inspection_read_calls(struct inspection *inspection, struct slice body,
                           bool (*check)(struct inspection *, struct slice call)) {
    if (!expect_json(inspection))
        return;
    struct slice root = json_slice_check(body, JSON_LONE_SURROGATES);
    if (!root.length)
        inspection_doubt(inspection, "it is not JSON in UTF-8");
    bool is_batch = json_slice_starts(root, '[');
    for (struct json_cursor call = {.rest = root, .value = root};
         !inspection->reason && (!is_batch || json_cursor_next_item(&call));) {
        if (json_slice_starts(call.value, '{'))
            check(inspection, call.value);
        else
            inspection_doubt(inspection, "a call in it is not a JSON object");
        if (!is_batch)
            return;
    }
}

static void compare_key(struct wanted_member *wanted, struct slice name, struct slice folded,
                        struct slice value) {
    struct slice key = slice_of(wanted->key);
    if (!name.data)
        wanted->problem = "a key has a NUL, or half of a surrogate pair";
    else if (!wanted->value.length && slice_equals(name, key))
        wanted->value = value;
    else if (slice_equals(name, key) || slice_equals_any_case(folded, key))
        wanted->problem = "a key is repeated, or is not in its usual letter case";
}

size_t inspection_find_members(struct slice object, struct wanted_member *wanted, size_t count) {
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer folded_storage = {0};
    size_t member_count = 0;
    for (struct json_cursor member = {object}; json_cursor_next_member(&member); member_count++) {
        struct slice name = json_slice_text(member.key, &storage);
        struct slice folded = fold(name, &folded_storage);
        for (size_t i = 0; i < count; i++)
            if (!wanted[i].problem)
                compare_key(&wanted[i], name, folded, member.value);
    }
    return member_count;
}

struct slice inspection_member(struct inspection *inspection, const struct wanted_member *wanted) {
    if (wanted->problem)
        inspection_doubt(inspection, wanted->problem);
    return wanted->value;
}

bool inspect(struct inspection *inspection, struct slice body, bool is_whole) {
    const struct message *request = inspection->request;
    enum body_kind kind = inspection->rules->kind;
    bool fits = body.length <= INSPECTED_SIZE_LIMIT;
    if (kind == BODY_GIT &&
        inspect_git(inspection, slice_first(body, INSPECTED_SIZE_LIMIT), is_whole && fits))
        return true;
    if (!fits || (kind != BODY_GIT && request->has_length && request->length > INSPECTED_SIZE_LIMIT))
        inspection_refuse(inspection, REASON_BODY_TOO_LARGE, SLICE("4 MiB"));
    else if (is_whole)
        (kind == BODY_MCP ? inspect_mcp : inspect_graphql)(inspection, body);
    return is_whole || inspection->reason;
}

void inspection_free(struct inspection *inspection) {
    if (!inspection)
        return;
    buffer_free(&inspection->detail);
    buffer_free(&inspection->answer);
    actions_free(&inspection->actions);
    free(inspection);
}
