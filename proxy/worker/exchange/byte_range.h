/* Ranges from a host with a secret. Two of them could each show half of it, which no search would find. So
 * the origin is asked for a margin on both sides, and the reply is trimmed after it has been masked. */
#pragma once

#include "proxy/common/http/message.h"
#include "proxy/worker/mask/mask.h"

struct span {
    uint64_t start;
    uint64_t end; /* past the last byte */
};

struct byte_range {
    size_t margin;
    struct span wanted;
    uint64_t wanted_suffix;
    bool is_suffix;
    char widened[sizeof "bytes=9223372036854775807-9223372036854775807"]; /* empty if it goes as it came */

    bool is_trimming;
    struct span coming; /* what the origin has still to send */
    struct span shown;
    char last_byte; /* it waits for the margin, or the client would take a cut reply for whole */
    char content_range[sizeof "bytes 9223372036854775807-9223372036854775807/9223372036854775807"];
};

/* NULL if the request names no range. The caller frees it. */
struct byte_range *byte_range_new(const struct message *request, size_t longest_secret);

/* Functions that return text return a static description of the problem, or NULL. */

/* Sets `is_trimming`, and then the status and the length that the client is to get. */
const char *byte_range_begin(struct byte_range *range, struct message *reply);
void byte_range_feed(struct byte_range *range, struct slice masked, mask_sink *sink, void *context);
/* Whether the body is whole once the `held` bytes of the masker have been fed. */
bool byte_range_is_complete(const struct byte_range *range, size_t held);
void byte_range_end(const struct byte_range *range, mask_sink *sink, void *context);
