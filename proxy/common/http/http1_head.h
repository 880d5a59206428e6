/* A strict reader of HTTP/1 heads (RFC 9112). Whatever two parsers could read differently is refused. */
#pragma once

#include "proxy/common/http/message.h"

enum http1_framing {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_UNTIL_CLOSE,
};

/* The slices point into the text that was read. */
struct http1_head {
    struct message message;
    enum http1_framing framing;
    bool is_version_1_0;
    bool keeps_alive;
    bool has_too_many_fields;
    unsigned idle_seconds; /* from Keep-Alive, or 0 */
    struct field storage[FIELD_COUNT_LIMIT];
};

/* The size of the head at the start of `input`, with its blank line; 0 if it is incomplete. Keep `scanned`
 * between calls, starting at 0, so that a head that trickles in is read once. */
size_t http1_measure_head(struct slice input, size_t *scanned);

/* Each takes a whole head and returns a static description of the problem, or NULL. */
const char *http1_parse_request(struct slice text, struct http1_head *head);
const char *http1_parse_reply(struct slice text, bool answers_head_request, struct http1_head *head);
const char *http1_parse_trailers(struct slice text, struct http1_head *head);
