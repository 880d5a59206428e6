#include "proxy/worker/http/http2_head.h"

#include <assert.h>

struct lengths {
    uint32_t name;
    uint32_t value;
};

void http2_block_add(struct http2_block *block, struct slice name, struct slice value) {
    block->size += name.length + value.length + sizeof ": \r\n" - 1;
    block->count += name.data[0] != ':';
    block->is_too_large |= block->size > HEAD_SIZE_LIMIT || block->count > FIELD_COUNT_LIMIT;
    if (block->is_too_large)
        return;
    struct lengths lengths = {(uint32_t)name.length, (uint32_t)value.length};
    buffer_append(&block->fields, (struct slice){(const char *)&lengths, sizeof lengths});
    buffer_append(&block->fields, name);
    buffer_append(&block->fields, value);
}

void http2_block_clear(struct http2_block *block) {
    buffer_clear(&block->fields);
    *block = (struct http2_block){.fields = block->fields};
}

static void read_pseudo_field(struct slice name, struct slice value, struct message *message) {
    uint64_t status = 0;
    if (slice_equals(name, SLICE(":status")) && slice_to_number(value, 999, &status))
        message->status = (unsigned)status;
    else if (slice_equals(name, SLICE(":method")))
        message->method = value;
    else if (slice_equals(name, SLICE(":path")))
        message->target = value;
    else if (slice_equals(name, SLICE(":authority")))
        message->authority = value;
}

static const char *read_field(struct field field, struct http2_head *head) {
    struct message *message = &head->message;
    if (field.kind == FIELD_HOST) {
        if (message->authority.length && !slice_equals_any_case(message->authority, field.value))
            return "Host differs from :authority"; /* RFC 9113, 8.3.1 */
        message->authority = field.value;
    } else if (field.kind == FIELD_CONTENT_LENGTH) {
        message->has_length = slice_to_number(field.value, INT64_MAX, &message->length);
    } else if (field.kind == FIELD_TE) {
        message->takes_trailers = true; /* nghttp2 refuses any other value of TE */
    } else if (slice_equals(field.name, SLICE("cookie"))) {
        buffer_append(&head->cookies,
                      buffer_length(&head->cookies) ? SLICE("; ") : SLICE("")); /* RFC 9113, 8.2.3 */
        buffer_append(&head->cookies, field.value);
    } else if (field.kind == FIELD_OTHER || field.kind > FIELD_HOP_BY_HOP) {
        head->storage[message->fields.count++] = field;
    }
    return NULL;
}

const char *http2_head_read(const struct http2_block *block, struct http2_head *head) {
    struct message *message = &head->message;
    *message = (struct message){.fields.items = head->storage, .is_http2 = true};
    head->cookies = (struct buffer){0};
    if (block->is_too_large)
        return "a head or its trailers are over 64 KiB or 256 fields";

    for (struct slice rest = buffer_slice(&block->fields); rest.length;) {
        struct lengths lengths;
        memcpy(&lengths, rest.data, sizeof lengths);
        struct slice name = {rest.data + sizeof lengths, lengths.name};
        struct slice value = slice_trim((struct slice){name.data + name.length, lengths.value});
        rest = slice_skip(rest, sizeof lengths + lengths.name + lengths.value);
        const char *problem = NULL;
        if (name.data[0] == ':')
            read_pseudo_field(name, value, message);
        else if ((problem = read_field((struct field){name, value, field_classify(name)}, head)))
            return problem;
    }
    if (buffer_length(&head->cookies))
        head->storage[message->fields.count++] =
            (struct field){SLICE("cookie"), buffer_slice(&head->cookies), FIELD_CREDENTIAL};
    message->phrase = status_phrase(message->status);
    return NULL;
}

/* A secret in the compression table would let the sizes of later requests confirm guesses at it. */
static void add_line(struct http2_lines *lines, struct slice name, struct slice value, bool may_be_secret) {
    assert(lines->count < COUNT_OF(lines->items));
    lines->items[lines->count++] =
        (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.length, value.length,
                     may_be_secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE};
}

static void add_fields(struct http2_lines *lines, const struct fields *fields) {
    vector_each (field, fields)
        add_line(lines, field->name, field->value, field->kind == FIELD_CREDENTIAL);
}

static struct slice format_number(char *room, size_t size, uint64_t number) {
    size_t start = size;
    do
        room[--start] = (char)('0' + number % 10);
    while (number /= 10);
    return (struct slice){room + start, size - start};
}

static void finish_head(struct http2_lines *lines, const struct message *message) {
    add_fields(lines, &message->fields);
    if (message->has_length)
        add_line(lines, SLICE("content-length"),
                 format_number(lines->length, sizeof lines->length, message->length), false);
}

void http2_lines_for_request(struct http2_lines *lines, const struct message *request, bool has_tls) {
    lines->count = 0;
    add_line(lines, SLICE(":method"), request->method, false);
    add_line(lines, SLICE(":scheme"), has_tls ? SLICE("https") : SLICE("http"), false);
    add_line(lines, SLICE(":authority"), request->authority, false);
    add_line(lines, SLICE(":path"), request->target, slice_has(request->target, '?'));
    if (request->takes_trailers)
        add_line(lines, SLICE("te"), SLICE("trailers"), false);
    finish_head(lines, request);
}

void http2_lines_for_reply(struct http2_lines *lines, const struct message *reply) {
    lines->count = 0;
    add_line(lines, SLICE(":status"), format_number(lines->status, sizeof lines->status, reply->status),
             false);
    finish_head(lines, reply);
}

void http2_lines_for_trailers(struct http2_lines *lines, const struct fields *trailers) {
    lines->count = 0;
    add_fields(lines, trailers);
}
