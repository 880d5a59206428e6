#include "proxy/common/http/message.h"

enum {
    KNOWN_LENGTH_LIMIT = 32
};

static const struct {
    struct slice name;
    enum field_kind kind;
} known_fields[] = {
    {SLICE_INIT("host"), FIELD_HOST},
    {SLICE_INIT("content-length"), FIELD_CONTENT_LENGTH},
    {SLICE_INIT("connection"), FIELD_CONNECTION},
    {SLICE_INIT("transfer-encoding"), FIELD_TRANSFER_ENCODING},
    {SLICE_INIT("keep-alive"), FIELD_KEEP_ALIVE},
    {SLICE_INIT("proxy-connection"), FIELD_CONNECTION},
    {SLICE_INIT("te"), FIELD_TE},
    {SLICE_INIT("upgrade"), FIELD_UPGRADE},
    {SLICE_INIT("http2-settings"), FIELD_HOP_BY_HOP},
    {SLICE_INIT("proxy-authenticate"), FIELD_HOP_BY_HOP},
    {SLICE_INIT("alt-svc"), FIELD_HOP_BY_HOP}, /* it offers other endpoints, which no sandbox can reach */
    {SLICE_INIT("x-forward-to"), FIELD_FORWARD_TO},
    {SLICE_INIT("proxy-authorization"), FIELD_PROXY_AUTHORIZATION},
    {SLICE_INIT("forwarded"), FIELD_REROUTING},
    {SLICE_INIT("x-forwarded-host"), FIELD_REROUTING},
    {SLICE_INIT("x-original-url"), FIELD_REROUTING},
    {SLICE_INIT("x-rewrite-url"), FIELD_REROUTING},
    {SLICE_INIT("authorization"), FIELD_CREDENTIAL},
    {SLICE_INIT("cookie"), FIELD_CREDENTIAL},
    {SLICE_INIT("x-api-key"), FIELD_CREDENTIAL},
    {SLICE_INIT("api-key"), FIELD_CREDENTIAL},
    {SLICE_INIT("x-goog-api-key"), FIELD_CREDENTIAL},
    {SLICE_INIT("x-auth-token"), FIELD_CREDENTIAL},
    {SLICE_INIT("private-token"), FIELD_CREDENTIAL},
    {SLICE_INIT("job-token"), FIELD_CREDENTIAL},
    {SLICE_INIT("x-http-method-override"), FIELD_METHOD_OVERRIDE},
    {SLICE_INIT("x-http-method"), FIELD_METHOD_OVERRIDE},
    {SLICE_INIT("x-method-override"), FIELD_METHOD_OVERRIDE},
    {SLICE_INIT("accept-encoding"), FIELD_ACCEPT_ENCODING},
    {SLICE_INIT("content-encoding"), FIELD_CONTENT_ENCODING},
    {SLICE_INIT("set-cookie"), FIELD_SET_COOKIE},
    {SLICE_INIT("proxy-status"), FIELD_PROXY_STATUS},
    {SLICE_INIT("expect"), FIELD_EXPECT},
    {SLICE_INIT("origin"), FIELD_ORIGIN},
    {SLICE_INIT("referer"), FIELD_FROM_BROWSER},
    {SLICE_INIT("sec-fetch-site"), FIELD_FROM_BROWSER},
    {SLICE_INIT("content-type"), FIELD_CONTENT_TYPE},
    {SLICE_INIT("location"), FIELD_LOCATION},
    {SLICE_INIT("grpc-accept-encoding"), FIELD_MESSAGE_ENCODINGS},
    {SLICE_INIT("connect-accept-encoding"), FIELD_MESSAGE_ENCODINGS},
    {SLICE_INIT("sec-websocket-extensions"), FIELD_WEBSOCKET_EXTENSIONS},
    {SLICE_INIT("range"), FIELD_RANGE},
    {SLICE_INIT("request-range"), FIELD_RANGE},
    {SLICE_INIT("x-ms-range"), FIELD_RANGE},
    {SLICE_INIT("x-ms-range-get-content-md5"), FIELD_RANGE_CHECKSUM},
    {SLICE_INIT("x-ms-range-get-content-crc64"), FIELD_RANGE_CHECKSUM},
    {SLICE_INIT("content-range"), FIELD_CONTENT_RANGE},
};

static char fold(char byte) {
    return (char)(byte == '_' ? '-' : ascii_lower(byte));
}

bool field_names_match(struct slice a, struct slice b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (a.data[i] != b.data[i] && fold(a.data[i]) != fold(b.data[i]))
            return false;
    return true;
}

/* Bit N stands for known_fields[N]. Length and first letter rule out most names without a comparison. */
static uint64_t fields_of_length[KNOWN_LENGTH_LIMIT];
static uint64_t fields_of_initial[256];
_Static_assert(COUNT_OF(known_fields) <= 64, "each has a bit");

__attribute__((constructor)) static void index_known_fields(void) {
    for (size_t i = 0; i < COUNT_OF(known_fields); i++) {
        fields_of_length[known_fields[i].name.length] |= (uint64_t)1 << i;
        fields_of_initial[(uint8_t)known_fields[i].name.data[0]] |= (uint64_t)1 << i;
    }
}

enum field_kind field_classify(struct slice name) {
    if (!name.length || name.length >= KNOWN_LENGTH_LIMIT)
        return FIELD_OTHER;
    for (uint64_t left =
             fields_of_length[name.length] & fields_of_initial[(uint8_t)ascii_lower(name.data[0])];
         left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctzll(left);
        if (!field_names_match(name, known_fields[i].name))
            continue;
        /* A spelling such as Content_Length means nothing to our codecs, but the next server might obey it,
         * so it is dropped. */
        enum field_kind kind = known_fields[i].kind;
        return kind < FIELD_HOP_BY_HOP && slice_has(name, '_') ? FIELD_HOP_BY_HOP : kind;
    }
    return FIELD_OTHER;
}

const struct field *fields_find(const struct fields *fields, enum field_kind kind,
                                const struct field *previous) {
    for (size_t i = previous ? (size_t)(previous - fields->items) + 1 : 0; i < fields->count; i++)
        if (fields->items[i].kind == kind)
            return &fields->items[i];
    return NULL;
}

const struct field *fields_find_named(const struct fields *fields, struct slice name,
                                      const struct field *previous) {
    for (size_t i = previous ? (size_t)(previous - fields->items) + 1 : 0; i < fields->count; i++)
        if (field_names_match(fields->items[i].name, name))
            return &fields->items[i];
    return NULL;
}

bool field_next_item(struct slice *value, struct slice *item) {
    while (value->length) {
        *item = slice_trim(slice_take_until(value, ','));
        if (item->length)
            return true;
    }
    return false;
}

size_t request_copy_size(const struct message *request) {
    size_t size = request->method.length + request->target.length + request->authority.length;
    vector_each (field, &request->fields)
        size += sizeof *field + field->name.length + field->value.length;
    return size;
}

static struct slice copy_text(char **room, struct slice text) {
    struct slice copy = {*room, text.length};
    if (text.length)
        *room = mempcpy(*room, text.data, text.length);
    return copy;
}

struct message request_copy(const struct message *request, void *memory) {
    struct message copy = *request;
    copy.fields.items = memory;
    char *room = (char *)(copy.fields.items + copy.fields.count);
    copy.method = copy_text(&room, request->method);
    copy.target = copy_text(&room, request->target);
    copy.authority = copy_text(&room, request->authority);
    for (size_t i = 0; i < copy.fields.count; i++) {
        const struct field *field = &request->fields.items[i];
        copy.fields.items[i].kind = field->kind;
        copy.fields.items[i].name = copy_text(&room, field->name);
        copy.fields.items[i].value = copy_text(&room, field->value);
    }
    return copy;
}

struct slice status_phrase(unsigned status) {
    static const char *const phrases[] = {[100] = "Continue",
                                          [101] = "Switching Protocols",
                                          [103] = "Early Hints",
                                          [200] = "OK",
                                          [201] = "Created",
                                          [202] = "Accepted",
                                          [204] = "No Content",
                                          [206] = "Partial Content",
                                          [301] = "Moved Permanently",
                                          [302] = "Found",
                                          [303] = "See Other",
                                          [304] = "Not Modified",
                                          [307] = "Temporary Redirect",
                                          [308] = "Permanent Redirect",
                                          [400] = "Bad Request",
                                          [401] = "Unauthorized",
                                          [402] = "Payment Required",
                                          [403] = "Forbidden",
                                          [404] = "Not Found",
                                          [405] = "Method Not Allowed",
                                          [407] = "Proxy Authentication Required",
                                          [408] = "Request Timeout",
                                          [409] = "Conflict",
                                          [410] = "Gone",
                                          [413] = "Content Too Large",
                                          [414] = "URI Too Long",
                                          [416] = "Range Not Satisfiable",
                                          [422] = "Unprocessable Content",
                                          [429] = "Too Many Requests",
                                          [431] = "Request Header Fields Too Large",
                                          [500] = "Internal Server Error",
                                          [501] = "Not Implemented",
                                          [502] = "Bad Gateway",
                                          [503] = "Service Unavailable",
                                          [504] = "Gateway Timeout"};
    return slice_of(status < COUNT_OF(phrases) ? phrases[status] : NULL);
}

bool message_is_final(const struct message *reply) {
    return reply->status >= 200 || reply->opens_tunnel;
}

struct slice message_content_type(const struct message *message) {
    const struct field *field = fields_find(&message->fields, FIELD_CONTENT_TYPE, NULL);
    return field ? field->value : SLICE("");
}

bool message_has_doubtful_type(const struct message *message) {
    const struct field *field = fields_find(&message->fields, FIELD_CONTENT_TYPE, NULL);
    return field && (fields_find(&message->fields, FIELD_CONTENT_TYPE, field) || slice_has(field->name, '_'));
}

bool message_is_grpc(const struct message *message) {
    struct slice type = message_content_type(message);
    return slice_take_prefix_any_case(&type, SLICE("application/connect+")) ||
           (slice_take_prefix_any_case(&type, SLICE("application/grpc")) &&
            !slice_take_prefix_any_case(&type, SLICE("-web-text")));
}
