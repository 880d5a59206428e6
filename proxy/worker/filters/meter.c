/* Shows a model's reply to the exchange's `reading`, and passes it on at once. */
#include "proxy/worker/filters/openers.h"
#include "proxy/worker/meter/reading.h"

#include <stdlib.h>

enum {
    USAGE_LINE_LIMIT = 4096
};

struct meter_filter {
    struct filter filter;
    struct buffer line; /* the start of one that may have to be dropped */
    bool is_line_passed;
};

static size_t watch_body(struct filter *filter, struct slice data, bool ends_message) {
    reading_feed(filter->chain->options.reading, data);
    filter_pass(filter, data, ends_message);
    return data.length;
}

static size_t watch_messages(struct filter *filter, struct slice data, bool ends_message) {
    watch_body(filter, data, ends_message);
    filter->chain->options.on_message_part(filter->chain, ends_message);
    return data.length;
}

static void release_line(struct meter_filter *meter) {
    if (buffer_length(&meter->line))
        filter_pass(&meter->filter, buffer_slice(&meter->line), false);
    buffer_free(&meter->line);
}

/* A program that did not ask for the usage takes choices[0] of every event, and would fail on the one that
 * has none. No client acts on a line before its end, so holding the start of one delays no event. */
static size_t hide_usage(struct filter *filter, struct slice data, bool ends_message) {
    struct meter_filter *meter = (struct meter_filter *)filter;
    struct reading *reading = filter->chain->options.reading;
    size_t passed = 0;
    size_t line_start = 0;
    for (const char *end; line_start < data.length &&
                          (end = memchr(data.data + line_start, '\n', data.length - line_start));) {
        size_t line_end = (size_t)(end - data.data) + 1;
        reading_feed(reading, slice_skip(slice_first(data, line_end), line_start));
        if (reading->framing == FRAMING_SSE && reading->tally.has_usage && !reading->tally.has_choice &&
            !meter->is_line_passed) {
            filter_pass(filter, slice_skip(slice_first(data, line_start), passed), false);
            buffer_clear(&meter->line);
            passed = line_end;
        }
        release_line(meter);
        reading->tally.has_usage = reading->tally.has_choice = meter->is_line_passed = false;
        line_start = line_end;
    }
    struct slice rest = slice_skip(data, line_start);
    reading_feed(reading, rest);
    meter->is_line_passed |= ends_message || buffer_length(&meter->line) + rest.length > USAGE_LINE_LIMIT;
    if (meter->is_line_passed)
        release_line(meter);
    else
        buffer_append(&meter->line, rest);
    filter_pass(filter,
                slice_skip(slice_first(data, meter->is_line_passed ? data.length : line_start), passed),
                ends_message);
    return data.length;
}

static void finish(struct filter *filter) {
    reading_end(filter->chain->options.reading);
    release_line((struct meter_filter *)filter);
}

static void free_meter(struct filter *filter) {
    buffer_free(&((struct meter_filter *)filter)->line);
    free(filter);
}

const char *meter_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type body_type = {.write = watch_body, .finish = finish, .free = free_meter};
    static const struct filter_type hiding_type = {.write = hide_usage, .finish = finish, .free = free_meter};
    static const struct filter_type socket_type = {.write = watch_messages, .free = filter_free};
    const struct filter_options *options = &chain->options;
    if (options->reading && options->on_message_part && head->opens_tunnel) {
        filter_new(chain, &socket_type, sizeof(struct filter));
    } else if (options->reading && !options->on_message_part && head->status / 100 == 2) {
        tally_take_fields(&options->reading->tally, &head->fields);
        filter_new(chain, options->hides_usage ? &hiding_type : &body_type, sizeof(struct meter_filter));
        chain->rewrites_body |= options->hides_usage;
    }
    return NULL;
}
