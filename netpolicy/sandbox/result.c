#include "netpolicy/sandbox/result.h"

#include "base/json_writer.h"

#include <stdio.h>
#include <unistd.h>

const char *result_status(const struct result *result) {
    if (result->has_timed_out)
        return "timeout";
    if (!result->exit_code)
        return "success";
    return result->usage.has_hit_memory || result->usage.has_hit_pids ? "resource_exceeded" : "error";
}

static void write_refusals(struct json_writer *json, const struct summary *refusals) {
    json_begin_array(json);
    vector_each (refusal, &refusals->items) {
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "request"), refusal->what);
        json_write_string(JSON_KEY(json, "reason"), refusal->why);
        json_write_string(JSON_KEY(json, "allow"), refusal->rule[0] ? refusal->rule : NULL);
        json_end_object(json);
    }
    json_end_array(json);
}

void result_print_json(const struct result *result) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "id"), result->id);
    json_write_string(JSON_KEY(&json, "status"), result_status(result));
    json_write_signed(JSON_KEY(&json, "exit_code"), result->exit_code);
    json_write_text(JSON_KEY(&json, "stdout"), buffer_slice(&result->output[STDOUT_FILENO]));
    json_write_text(JSON_KEY(&json, "stderr"), buffer_slice(&result->output[STDERR_FILENO]));
    json_write_boolean(JSON_KEY(&json, "truncated"), result->is_truncated);
    json_write_number(JSON_KEY(&json, "duration_ms"), result->duration_ms);
    json_write_number(JSON_KEY(&json, "cpu_ms"), result->cpu_ms);
    json_write_number(JSON_KEY(&json, "memory_peak_bytes"), result->usage.memory_peak);
    write_refusals(JSON_KEY(&json, "denied"), &result->refusals);
    notices_write_json(JSON_KEY(&json, "notices"), &result->notices);
    copy_report_write_json(JSON_KEY(&json, "copy"), &result->copy);
    json_end_object(&json);
    buffer_append_byte(&out, '\n');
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
