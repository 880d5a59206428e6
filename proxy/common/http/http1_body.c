#include "proxy/common/http/http1_body.h"

enum {
    CHUNK_LINE_LIMIT = 4096,
    CHUNK_SIZE_BITS = 56,
};

static const struct body_step wait = {STEP_WAIT};

static struct body_step malformed(const char *problem) {
    return (struct body_step){STEP_MALFORMED, .problem = problem};
}

void http1_body_start(struct http1_body *body, const struct http1_head *head) {
    *body = (struct http1_body){.state = BODY_SIZED};
    if (head->framing == FRAMING_LENGTH)
        body->remaining = head->message.length;
    else if (head->framing == FRAMING_CHUNKED)
        body->state = BODY_CHUNK_SIZE;
    else if (head->framing == FRAMING_UNTIL_CLOSE)
        *body = (struct http1_body){.state = BODY_UNTIL_CLOSE, .remaining = UINT64_MAX};
}

/* RFC 9112, 7.1. Extensions are checked for control characters, and dropped. */
static bool parse_chunk_line(struct slice line, uint64_t *size) {
    if (!line.length || line.data[--line.length] != '\r')
        return false;
    size_t digits = 0;
    for (*size = 0; digits < line.length && ascii_hex_value(line.data[digits]) >= 0; digits++) {
        if (*size >> CHUNK_SIZE_BITS)
            return false;
        *size = *size * 16 + (uint64_t)ascii_hex_value(line.data[digits]);
    }
    for (size_t i = digits; i < line.length; i++)
        if (ascii_is_control(line.data[i]) && line.data[i] != '\t')
            return false;
    struct slice extensions = slice_trim(slice_skip(line, digits));
    return digits > 0 && (!extensions.length || extensions.data[0] == ';');
}

static struct body_step read_chunk_size(struct http1_body *body, struct buffer *input) {
    struct slice rest = slice_first(buffer_slice(input), CHUNK_LINE_LIMIT);
    if (!slice_has(rest, '\n'))
        return rest.length == CHUNK_LINE_LIMIT ? malformed("a chunk's size line is over 4 KiB") : wait;
    struct slice line = slice_take_until(&rest, '\n');
    if (!parse_chunk_line(line, &body->remaining))
        return malformed("a chunk's size is not hex digits and CRLF");
    buffer_consume(input, line.length + 1);
    body->state = body->remaining ? BODY_CHUNK_DATA : BODY_TRAILERS;
    return wait;
}

static struct body_step read_chunk_end(struct http1_body *body, struct buffer *input) {
    struct slice ending = slice_first(buffer_slice(input), 2);
    if (!slice_equals(ending, slice_first(SLICE("\r\n"), ending.length)))
        return malformed("a chunk does not end with CRLF");
    if (ending.length == 2) {
        buffer_consume(input, 2);
        body->state = BODY_CHUNK_SIZE;
    }
    return wait;
}

static struct body_step read_trailers(struct http1_body *body, struct buffer *input,
                                      struct http1_head *trailers) {
    struct slice text = slice_first(buffer_slice(input), HEAD_SIZE_LIMIT);
    size_t size = http1_measure_head(text, &body->scanned);
    if (!size)
        return text.length == HEAD_SIZE_LIMIT ? malformed("the trailers are over 64 KiB") : wait;
    const char *problem = http1_parse_trailers(slice_first(text, size), trailers);
    if (problem)
        return malformed(problem);
    buffer_consume(input, size);
    body->state = BODY_DONE;
    return (struct body_step){STEP_END};
}

static struct body_step read_data(struct http1_body *body, const struct buffer *input, bool has_input_ended,
                                  struct http1_head *trailers) {
    struct slice data = slice_first(buffer_slice(input), body->remaining);
    if (data.length)
        return (struct body_step){STEP_DATA, data};
    if (body->state == BODY_CHUNK_DATA && !body->remaining) {
        body->state = BODY_CHUNK_END;
    } else if (!body->remaining || (body->state == BODY_UNTIL_CLOSE && has_input_ended)) {
        body->state = BODY_DONE;
        trailers->message.fields = (struct fields){0};
        return (struct body_step){STEP_END};
    }
    return wait;
}

struct body_step http1_body_next(struct http1_body *body, struct buffer *input, bool has_input_ended,
                                 struct http1_head *trailers) {
    while (body->state != BODY_DONE) {
        unsigned before = body->state;
        struct body_step step;
        if (body->state == BODY_CHUNK_SIZE)
            step = read_chunk_size(body, input);
        else if (body->state == BODY_CHUNK_END)
            step = read_chunk_end(body, input);
        else if (body->state == BODY_TRAILERS)
            step = read_trailers(body, input, trailers);
        else
            step = read_data(body, input, has_input_ended, trailers);
        if (step.kind != STEP_WAIT || body->state == before)
            return step;
    }
    return wait;
}

bool http1_body_is_spent(const struct http1_body *body) {
    return body->state == BODY_DONE || (body->state == BODY_SIZED && !body->remaining);
}

void http1_body_consume(struct http1_body *body, struct buffer *input, size_t count) {
    buffer_consume(input, count);
    body->remaining -= count;
}
