#include "netpolicy/sandbox/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

const char *result_status(const struct result *result) {
    if (result->has_timed_out)
        return "timeout";
    if (!result->exit_code)
        return "success";
    return result->usage.has_hit_memory || result->usage.has_hit_pids ? "resource_exceeded" : "error";
}

void result_print_json(const struct result *result) {
    AUTO_BUFFER struct buffer out = {0};
    buffer_append_format(&out, "{\"id\":\"%s\",\"status\":\"%s\",\"exit_code\":%d,\"stdout\":", result->id,
                         result_status(result), result->exit_code);
    buffer_append_json_text(&out, buffer_slice(&result->output[STDOUT_FILENO]));
    buffer_append(&out, SLICE(",\"stderr\":"));
    buffer_append_json_text(&out, buffer_slice(&result->output[STDERR_FILENO]));
    buffer_append_format(&out,
                         ",\"truncated\":%s,\"duration_ms\":%" PRIu64 ",\"cpu_ms\":%" PRIu64
                         ",\"memory_peak_bytes\":%" PRIu64 ",\"denied\":[",
                         result->is_truncated ? "true" : "false", result->duration_ms, result->cpu_ms,
                         result->usage.memory_peak);
    vector_each (refusal, &result->refusals.items) {
        buffer_append(&out, refusal == result->refusals.items.items ? SLICE("{\"request\":")
                                                                    : SLICE(",{\"request\":"));
        buffer_append_json_text(&out, slice_of(refusal->what));
        buffer_append(&out, SLICE(",\"reason\":"));
        buffer_append_json_text(&out, slice_of(refusal->why));
        buffer_append(&out, refusal->rule[0] ? SLICE(",\"allow\":") : SLICE(",\"allow\":null"));
        if (refusal->rule[0])
            buffer_append_json_text(&out, slice_of(refusal->rule));
        buffer_append_byte(&out, '}');
    }
    buffer_append(&out, SLICE("],\"notices\":"));
    notices_append_json(&result->notices, &out);
    buffer_append(&out, SLICE(",\"copy\":"));
    copy_report_append_json(&result->copy, &out);
    buffer_append(&out, SLICE("}\n"));
    fwrite(buffer_slice(&out).data, 1, buffer_length(&out), stdout);
}

void result_free(struct result *result) {
    for (size_t i = 0; i < STREAM_COUNT; i++)
        buffer_free(&result->output[i]);
    summary_free(&result->refusals);
    learned_rules_free(&result->learned);
    notices_free(&result->notices);
    copy_report_free(&result->copy);
}
