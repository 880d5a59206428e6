#include "proxy/common/http/http1_head.h"

enum {
    CONNECTION_OPTION_LIMIT = 32
};

/* What the fields say about this one connection. */
struct connection_fields {
    bool has_host;
    bool is_chunked;
    bool has_close;
    bool has_keep_alive;
    size_t option_count;
    struct slice options[CONNECTION_OPTION_LIMIT];
};

size_t http1_measure_head(struct slice input, size_t *scanned) {
    /* A bare LF ends a line here, so that the parser can refuse it at once. */
    const char *end = NULL;
    while (*scanned < input.length && (end = memchr(input.data + *scanned, '\n', input.length - *scanned))) {
        size_t at = (size_t)(end - input.data);
        size_t content_end = at && input.data[at - 1] == '\r' ? at - 1 : at;
        *scanned = at + 1;
        if (content_end == 0 || input.data[content_end - 1] == '\n') {
            *scanned = 0;
            return at + 1;
        }
    }
    *scanned = input.length;
    return 0;
}

static const char *take_line(struct slice *text, bool needs_crlf, struct slice *line) {
    *line = slice_take_until(text, '\n');
    if (line->length && line->data[line->length - 1] == '\r')
        line->length--;
    else if (needs_crlf)
        return "a line ends without CRLF";
    /* No early exit, so that the compiler can vectorise it. */
    unsigned char has_control = 0;
    for (size_t i = 0; i < line->length; i++) {
        unsigned char byte = (unsigned char)line->data[i];
        has_control |= ((byte < 0x20) & (byte != '\t')) | (byte == 0x7f);
    }
    return has_control ? "a line has a control character" : NULL;
}

static const char *read_length(struct slice value, bool is_request, struct message *message) {
    uint64_t length = 0;
    if (!slice_to_number(value, INT64_MAX, &length))
        return "Content-Length is not a number";
    if (message->has_length && (is_request || length != message->length))
        return "there is more than one Content-Length";
    message->has_length = true;
    message->length = length;
    return NULL;
}

static const char *read_connection_options(struct slice value, struct connection_fields *connection) {
    for (struct slice option; field_next_item(&value, &option);) {
        if (slice_equals_any_case(option, SLICE("close")))
            connection->has_close = true;
        else if (slice_equals_any_case(option, SLICE("keep-alive")))
            connection->has_keep_alive = true;
        else if (connection->option_count == CONNECTION_OPTION_LIMIT)
            return "Connection has more than 32 options";
        else
            connection->options[connection->option_count++] = option;
    }
    return NULL;
}

static void read_idle_time(struct slice value, struct http1_head *head) {
    uint64_t seconds = 0;
    for (struct slice item; field_next_item(&value, &item);)
        if (slice_take_prefix_any_case(&item, SLICE("timeout=")) &&
            slice_to_number(item, UINT16_MAX, &seconds))
            head->idle_seconds = (unsigned)seconds;
}

/* Offers of h2c and TLS are ignored, since Java's client and Apache's make them with every plain request. */
static void read_upgrade(struct slice value, struct message *message) {
    for (struct slice protocol; field_next_item(&value, &protocol);) {
        if (slice_equals_any_case(protocol, SLICE("websocket")) && message->upgrade != UPGRADE_OTHER)
            message->upgrade = UPGRADE_WEBSOCKET;
        else if (!slice_equals_any_case(protocol, SLICE("h2c")) &&
                 !slice_take_prefix_any_case(&protocol, SLICE("TLS/")))
            message->upgrade = UPGRADE_OTHER;
    }
}

static const char *read_field(struct field field, bool is_request, struct http1_head *head,
                              struct connection_fields *connection) {
    switch (field.kind) {
    case FIELD_HOST:
        if (connection->has_host)
            return "there is more than one Host";
        connection->has_host = true;
        head->message.authority = field.value;
        return NULL;
    case FIELD_CONTENT_LENGTH:
        return read_length(field.value, is_request, &head->message);
    case FIELD_TRANSFER_ENCODING:
        if (connection->is_chunked || !slice_equals_any_case(field.value, SLICE("chunked")))
            return "Transfer-Encoding is not a single `chunked`";
        connection->is_chunked = true;
        return NULL;
    case FIELD_CONNECTION:
        return read_connection_options(field.value, connection);
    case FIELD_KEEP_ALIVE:
        read_idle_time(field.value, head);
        return NULL;
    case FIELD_TE:
        for (struct slice item; field_next_item(&field.value, &item);)
            head->message.takes_trailers |= slice_equals_any_case(item, SLICE("trailers"));
        return NULL;
    case FIELD_UPGRADE:
        read_upgrade(field.value, &head->message);
        return NULL;
    case FIELD_HOP_BY_HOP:
        return NULL;
    default:
        head->storage[head->message.fields.count++] = field;
        return NULL;
    }
}

/* Drops the fields that Connection names (RFC 9110, 7.6.1). Those meant for this proxy stay, and so does
 * Content-Encoding, which is needed to read the body. */
static void drop_named_options(struct fields *fields, const struct connection_fields *connection) {
    size_t kept = 0;
    vector_each (field, fields) {
        bool is_named = false;
        for (size_t i = 0; i < connection->option_count; i++)
            is_named |= slice_equals_any_case(field->name, connection->options[i]);
        if (!is_named || field->kind == FIELD_FORWARD_TO || field->kind == FIELD_PROXY_AUTHORIZATION ||
            field->kind == FIELD_CONTENT_ENCODING)
            fields->items[kept++] = *field;
    }
    fields->count = kept;
}

static const char *read_fields(struct slice text, bool is_request, struct http1_head *head,
                               struct connection_fields *connection) {
    for (size_t count = 0;; count++) {
        struct slice line;
        const char *problem = take_line(&text, is_request, &line);
        if (problem)
            return problem;
        if (!line.length)
            break;
        head->has_too_many_fields = count == FIELD_COUNT_LIMIT;
        if (head->has_too_many_fields)
            return "there are more than 256 headers";
        /* This also refuses folded lines and space before the colon (RFC 9112, 5.1 and 5.2). */
        size_t line_length = line.length;
        struct slice name = slice_take_until(&line, ':');
        if (name.length == line_length || !slice_is_token(name))
            return "a header's name is not a token followed by a colon";
        problem = read_field((struct field){name, slice_trim(line), field_classify(name)}, is_request, head,
                             connection);
        if (problem)
            return problem;
    }
    if (connection->option_count)
        drop_named_options(&head->message.fields, connection);
    head->keeps_alive = !connection->has_close && (!head->is_version_1_0 || connection->has_keep_alive);
    /* RFC 9112, 6.1 and 6.3: the classic ways to smuggle a request. */
    if (connection->is_chunked && (head->message.has_length || head->is_version_1_0))
        return "Transfer-Encoding comes with Content-Length, or with HTTP/1.0";
    if (connection->is_chunked)
        head->framing = FRAMING_CHUNKED;
    else if (head->message.length)
        head->framing = FRAMING_LENGTH;
    return NULL;
}

static void start_head(struct http1_head *head) {
    memset(head, 0, offsetof(struct http1_head, storage));
    head->message.fields.items = head->storage;
}

static bool read_version(struct slice version, struct http1_head *head) {
    head->is_version_1_0 = slice_equals(version, SLICE("HTTP/1.0"));
    return head->is_version_1_0 || slice_equals(version, SLICE("HTTP/1.1"));
}

const char *http1_parse_request(struct slice text, struct http1_head *head) {
    start_head(head);
    struct message *request = &head->message;
    struct slice line;
    const char *problem = take_line(&text, true, &line);
    if (problem)
        return problem;
    request->method = slice_take_until(&line, ' ');
    request->target = slice_take_until(&line, ' ');
    if (!slice_is_token(request->method) || !request->target.length || !read_version(line, head))
        return "the first line is not `METHOD TARGET HTTP/1.1`";
    struct connection_fields connection = {0};
    if ((problem = read_fields(text, true, head, &connection)))
        return problem;
    request->has_body = head->framing != FRAMING_NONE;
    if (head->is_version_1_0) /* RFC 9110, 7.8 */
        request->upgrade = UPGRADE_NONE;
    bool needs_host = !head->is_version_1_0 && !slice_equals(request->method, SLICE("CONNECT"));
    return needs_host && !request->authority.length ? "there is no Host header" : NULL;
}

const char *http1_parse_reply(struct slice text, bool answers_head_request, struct http1_head *head) {
    start_head(head);
    struct message *reply = &head->message;
    const char *problem = take_line(&text, false, &reply->phrase);
    if (problem)
        return problem;
    struct slice version = slice_take_until(&reply->phrase, ' ');
    struct slice digits = slice_take_until(&reply->phrase, ' ');
    uint64_t status = 0;
    if (!read_version(version, head) || digits.length != 3 || !slice_to_number(digits, 999, &status) ||
        status < 100)
        return "the first line is not `HTTP/1.1 STATUS`";
    reply->status = (unsigned)status;
    struct connection_fields connection = {0};
    if ((problem = read_fields(text, false, head, &connection)))
        return problem;

    if (status != 101) /* in any other reply, Upgrade is only an offer */
        reply->upgrade = UPGRADE_NONE;
    reply->opens_tunnel = status == 101;
    /* RFC 9112, 6.3. */
    if (status < 200 || status == 204)
        reply->has_length = false;
    if (status < 200 || status == 204 || status == 304 || answers_head_request) {
        head->framing = FRAMING_NONE;
    } else if (!connection.is_chunked && !reply->has_length) {
        head->framing = FRAMING_UNTIL_CLOSE;
        head->keeps_alive = false;
    }
    reply->has_body = head->framing != FRAMING_NONE;
    return NULL;
}

const char *http1_parse_trailers(struct slice text, struct http1_head *head) {
    start_head(head);
    struct connection_fields connection = {0};
    return read_fields(text, true, head, &connection);
}
