#include "proxy/worker/metrics/exposition.h"

#include "conf/model/spend.h"
#include "proxy/worker/context/counters.h"

#include <inttypes.h>
#include <string.h>

static void describe(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_append_format(out, "# HELP credproxy_%s %s\n# TYPE credproxy_%s %s\n", name, help, name, type);
}

static void put_single(struct buffer *out, const char *name, const char *help, uint64_t value) {
    describe(out, name, slice_ends_with(slice_of(name), SLICE("_total")) ? "counter" : "gauge", help);
    buffer_append_format(out, "credproxy_%s %" PRIu64 "\n", name, value);
}

static void put_reasons(struct buffer *out, const char *name, const char *help, unsigned first) {
    describe(out, name, "counter", help);
    for (unsigned reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        buffer_append_format(out, "credproxy_%s{reason=\"%s\"} %" PRIu64 "\n", name, reasons[reason].name,
                             counter_sum(first + reason));
}

static void put_statuses(struct buffer *out) {
    static const char *const classes[STATUS_CLASS_COUNT] = {"none", "1xx", "2xx", "3xx", "4xx", "5xx"};
    describe(out, "replies_total", "counter",
             "Allowed requests that have ended, by the status that the client got.");
    for (unsigned i = 0; i < STATUS_CLASS_COUNT; i++)
        buffer_append_format(out, "credproxy_replies_total{status=\"%s\"} %" PRIu64 "\n", classes[i],
                             counter_sum(COUNTER_STATUSES + i));
}

static void put_durations(struct buffer *out) {
    uint64_t count = 0;
    describe(out, "request_duration_seconds", "histogram",
             "From an allowed request's head to the end of its reply.");
    for (unsigned i = 0; i < DURATION_BUCKET_COUNT; i++) {
        count += counter_sum(COUNTER_DURATIONS + i);
        buffer_append(out, SLICE("credproxy_request_duration_seconds_bucket{le=\""));
        if (i < DURATION_BUCKET_COUNT - 1)
            buffer_append_format(out, "%g", (double)duration_bounds_ms[i] / 1000);
        buffer_append_format(out, "%s\"} %" PRIu64 "\n", i < DURATION_BUCKET_COUNT - 1 ? "" : "+Inf", count);
    }
    buffer_append_format(
        out,
        "credproxy_request_duration_seconds_sum %.3f\ncredproxy_request_duration_seconds_count %" PRIu64 "\n",
        (double)counter_sum(COUNTER_MILLISECONDS) / 1000, count);
}

static void put_model_usage(struct buffer *out) {
    put_single(out, "model_calls_total", "Calls to models that have ended.",
               counter_sum(COUNTER_MODEL_CALLS));
    put_single(out, "model_uncounted_calls_total", "Those of them that gave no count.",
               counter_sum(COUNTER_UNCOUNTED_CALLS));
    put_single(out, "model_input_tokens_total", "Their input, cached or not.",
               counter_sum(COUNTER_INPUT_TOKENS));
    put_single(out, "model_cached_tokens_total", "The part of their input that was read from a cache.",
               counter_sum(COUNTER_CACHED_TOKENS));
    put_single(out, "model_output_tokens_total", "Their output, with the reasoning.",
               counter_sum(COUNTER_OUTPUT_TOKENS));
    describe(out, "model_usd_total", "counter", "What those with a price cost, in dollars.");
    buffer_append_format(out, "credproxy_model_usd_total %s\n",
                         usd_format_exact(counter_sum(COUNTER_USD)).text);
}

void exposition_write(struct buffer *out) {
    put_single(out, "allowed_total", "Requests and tunnels that the policy allowed.",
               counter_sum(COUNTER_DECISIONS));
    put_reasons(out, "denied_total", "Requests, connections and names that were refused.", COUNTER_DECISIONS);
    put_reasons(out, "failed_total", "Allowed requests that did not end well.", COUNTER_FAILURES);
    put_statuses(out);
    put_durations(out);
    put_single(out, "sent_bytes_total", "Of the bodies of requests that have ended.",
               counter_sum(COUNTER_BYTES_UP));
    put_single(out, "received_bytes_total", "Of the bodies of replies that have ended.",
               counter_sum(COUNTER_BYTES_DOWN));
    put_model_usage(out);
    put_single(out, "open_requests", "Requests and tunnels in progress.", counter_sum(COUNTER_OPEN_REQUESTS));
    put_single(out, "client_connections", "Open connections from clients.", counter_sum(COUNTER_CONNECTIONS));
    put_single(out, "sandboxes", "Attached sandboxes and networks.", counter_own(COUNTER_SANDBOXES));
    put_single(out, "audit_failing", "1 while the audit log cannot be written.",
               counter_sum(COUNTER_AUDIT_FAILING) > 0);
    put_single(out, "reload_failing", "1 while the old policy is in use because the last reload failed.",
               counter_own(COUNTER_RELOAD_FAILING));
}
