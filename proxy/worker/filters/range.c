#include "proxy/worker/filters/range.h"

#include "proxy/worker/filters/openers.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define OPEN_END ((uint64_t)INT64_MAX)

enum {
    LEAST_MARGIN = 4096 /* room for a secret that is first fetched while the reply is on its way */
};

struct span {
    uint64_t start;
    uint64_t end; /* past the last byte */
};

struct byte_range {
    struct filter filter;
    size_t margin;
    struct span wanted;
    uint64_t wanted_suffix;
    bool is_suffix;
    char widened[sizeof "bytes=9223372036854775807-9223372036854775807"]; /* empty if it goes as it came */

    struct span coming; /* what the origin has still to send */
    struct span shown;
    char last_byte; /* it waits for the margin, or the client would take a cut reply for whole */
    char content_range[sizeof "bytes 9223372036854775807-9223372036854775807/9223372036854775807"];
};

/* Clients write any huge number for "to the end" (RFC 9110, 14.1.2). */
static bool read_position(struct slice text, uint64_t *position) {
    for (size_t i = 0; i < text.length; i++)
        if (!ascii_is_digit(text.data[i]))
            return false;
    if (!slice_to_number(text, OPEN_END - 1, position))
        *position = OPEN_END - 1;
    return text.length > 0;
}

/* Several ranges become the one that spans them (RFC 9110, 15.3.7.2). */
static bool add_range(struct byte_range *range, struct slice item) {
    bool has_dash = slice_has(item, '-');
    struct slice first = slice_trim(slice_take_until(&item, '-'));
    struct slice last = slice_trim(item);
    uint64_t start = 0;
    uint64_t end = OPEN_END - 1;
    if (!has_dash || (first.length && !read_position(first, &start)) ||
        ((last.length || !first.length) && !read_position(last, &end)) || end < start)
        return false;
    range->is_suffix = !first.length && !range->wanted.end;
    range->wanted_suffix = end;
    range->wanted = (struct span){MIN(range->wanted.start, start),
                                  first.length ? MAX(range->wanted.end, end + 1) : OPEN_END};
    return true;
}

static bool read_ranges(struct byte_range *range, const struct fields *fields) {
    for (const struct field *field = NULL; (field = fields_find(fields, FIELD_RANGE, field));) {
        struct slice value = field->value;
        if (!slice_take_prefix_any_case(&value, SLICE("bytes=")))
            return false;
        for (struct slice item; field_next_item(&value, &item);)
            if (!add_range(range, item))
                return false;
    }
    return range->wanted.end > 0;
}

static void widen(struct byte_range *range) {
    uint64_t start = range->wanted.start - MIN(range->wanted.start, range->margin);
    uint64_t last = range->wanted.end - 1 + range->margin;
    if (range->is_suffix)
        snprintf(range->widened, sizeof range->widened, "bytes=-%" PRIu64,
                 MIN(range->wanted_suffix + range->margin, OPEN_END));
    else if (last >= OPEN_END)
        snprintf(range->widened, sizeof range->widened, "bytes=%" PRIu64 "-", start);
    else
        snprintf(range->widened, sizeof range->widened, "bytes=%" PRIu64 "-%" PRIu64, start, last);
}

struct byte_range *byte_range_new(const struct message *request, size_t longest_secret) {
    if (!fields_find(&request->fields, FIELD_RANGE, NULL) || slice_equals(request->method, SLICE("HEAD")))
        return NULL;
    struct byte_range *range = memory_new(sizeof *range);
    range->margin = MAX(longest_secret, LEAST_MARGIN);
    range->wanted.start = OPEN_END;
    /* Some services download by POST. With other methods, the range says where to write. */
    if ((slice_equals(request->method, SLICE("GET")) || slice_equals(request->method, SLICE("POST"))) &&
        read_ranges(range, &request->fields))
        widen(range);
    return range;
}

struct slice byte_range_widened(const struct byte_range *range) {
    return slice_of(range ? range->widened : NULL);
}

/* "FIRST-LAST/SIZE". A size of "*" stays OPEN_END. */
static bool read_content_range(struct slice text, struct span *span, uint64_t *size) {
    uint64_t last = 0;
    bool is_read = slice_to_number(slice_take_until(&text, '-'), OPEN_END - 1, &span->start) &&
                   slice_to_number(slice_take_until(&text, '/'), OPEN_END - 1, &last) &&
                   (slice_equals(text, SLICE("*")) || slice_to_number(text, OPEN_END - 1, size));
    span->end = last + 1;
    return is_read && span->start < span->end && span->end <= *size;
}

/* The origin may send another range than it was asked for, so the margins are taken from what it says. */
static struct span choose_shown(const struct byte_range *range, uint64_t size) {
    struct span coming = range->coming;
    return (struct span){
        MAX(range->wanted.start, coming.start ? coming.start + range->margin : 0),
        MIN(range->wanted.end, coming.end == size ? size : coming.end - MIN(coming.end, range->margin))};
}

/* If the reply is to be trimmed, this writes `content_range` and gives the head its new status and length. */
static const char *plan_trimming(struct byte_range *range, struct message *reply) {
    const struct field *field = fields_find(&reply->fields, FIELD_CONTENT_RANGE, NULL);
    struct slice text = field ? field->value : SLICE("");
    bool counts_bytes = slice_take_prefix_any_case(&text, SLICE("bytes"));
    /* Some APIs count rows or pages with these fields. */
    if (reply->status / 100 != 2 || !reply->has_body ||
        (!counts_bytes && (reply->status != 206 || (field && !range->widened[0]))))
        return NULL;
    uint64_t size = OPEN_END;
    if (!counts_bytes || fields_find(&reply->fields, FIELD_CONTENT_RANGE, field) ||
        !read_content_range(slice_take_word(&text, " ="), &range->coming, &size) ||
        (reply->has_length && reply->length != range->coming.end - range->coming.start))
        return "its Content-Range is missing or wrong";
    if (!range->widened[0])
        return range->coming.start || range->coming.end < size
                   ? "it is a part that no Range of a GET asked for"
                   : NULL;

    if (range->is_suffix)
        range->wanted.start = size - MIN(size, range->wanted_suffix);
    range->shown = choose_shown(range, size);
    if (range->wanted.start >= size) { /* only the margin exists */
        range->shown = (struct span){0};
        reply->status = 416;
        reply->phrase = status_phrase(416);
        snprintf(range->content_range, sizeof range->content_range, "bytes */%" PRIu64, size);
    } else if (range->shown.start < range->shown.end) {
        snprintf(range->content_range, sizeof range->content_range,
                 size == OPEN_END ? "bytes %" PRIu64 "-%" PRIu64 "/*"
                                  : "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                 range->shown.start, range->shown.end - 1, size);
    } else {
        return "it has too little of the range that was asked for";
    }
    reply->has_length = true;
    reply->length = range->shown.end - range->shown.start;
    return NULL;
}

static size_t trim(struct filter *filter, struct slice masked, bool ends_message) {
    struct byte_range *range = (struct byte_range *)filter;
    if (filter->chain->masker.longest > range->margin)
        filter_fail(filter, "a longer secret has come since its range was asked for");
    uint64_t position = range->coming.start;
    range->coming.start += masked.length;
    uint64_t start = MAX(position, range->shown.start);
    uint64_t end = MIN(range->coming.start, range->shown.end);
    if (start < end) {
        struct slice piece = {masked.data + (start - position), end - start};
        if (end == range->shown.end)
            range->last_byte = piece.data[--piece.length];
        filter_pass(filter, piece, false);
    }
    return masked.length;
}

static const char *check_end(const struct filter *filter) {
    const struct byte_range *range = (const struct byte_range *)filter;
    return range->coming.start + buffer_length(&filter->chain->masker.held) == range->coming.end
               ? NULL
               : "its body disagrees with its Content-Range";
}

static void finish(struct filter *filter) {
    struct byte_range *range = (struct byte_range *)filter;
    if (range->shown.end)
        filter_pass(filter, (struct slice){&range->last_byte, 1}, true);
}

static bool keep_field(const struct filter *filter, struct field *field) {
    if (field->kind == FIELD_CONTENT_RANGE)
        field->value = slice_of(((const struct byte_range *)filter)->content_range);
    return !field_is_body_checksum(field->name);
}

const char *range_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {
        .write = trim, .check_end = check_end, .finish = finish, .keep_field = keep_field};
    struct byte_range *range = chain->options.range;
    if (head->opens_tunnel)
        return NULL;
    if (!range)
        return chain->options.refuses_unasked_part && head->status == 206
                   ? plan_trimming(&(struct byte_range){0}, head)
                   : NULL;
    const char *problem = plan_trimming(range, head);
    if (problem || !range->content_range[0])
        return problem;
    filter_join(chain, &range->filter, &type);
    return chain->rewrites_body ? "it is a part of a body that can only be read whole" : NULL;
}
