#include "netpolicy/sandbox/result.h"

#include "base/file.h"
#include "base/json_slice.h"
#include "base/json_writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *result_status(const struct result *result) {
    if (result->has_timed_out)
        return "timeout";
    if (!result->exit_code)
        return "success";
    return result->usage.memory_kills || result->usage.refused_forks || result->is_root_full
               ? "resource_exceeded"
               : "error";
}

bool result_has_hit(const struct result *result, enum amount limit) {
    return (limit == AMOUNT_TIMEOUT && result->has_timed_out) ||
           (limit == AMOUNT_MEMORY && result->usage.memory_kills) ||
           (limit == AMOUNT_PIDS && result->usage.refused_forks) ||
           (limit == AMOUNT_ROOT_SIZE && result->is_root_full) ||
           (limit == AMOUNT_MAX_OUTPUT && result->is_truncated);
}

void result_say(struct result *result, bool is_captured, struct slice lines) {
    if (is_captured)
        buffer_append(&result->output[STDERR_FILENO], lines);
    else
        descriptor_write(STDERR_FILENO, lines); /* a failure here has nowhere to go */
}

void result_explain_limits(const struct result *result, bool is_captured, struct buffer *lines) {
    static const char *const sentences[AMOUNT_COUNT] = {
        [AMOUNT_TIMEOUT] = "the command was ended at its time limit",
        [AMOUNT_MEMORY] = "a process was killed at the sandbox's memory limit",
        [AMOUNT_PIDS] = "the sandbox was refused more processes or threads",
        [AMOUNT_MAX_OUTPUT] = "the middle of the output was dropped",
        [AMOUNT_ROOT_SIZE] = "the image's writable root was full",
    };
    for (enum amount limit = 0; limit < AMOUNT_COUNT; limit++)
        if (result_has_hit(result, limit) &&
            (!is_captured || (limit != AMOUNT_MAX_OUTPUT && limit != AMOUNT_TIMEOUT)))
            log_append(lines, "%s (--%s)", sentences[limit], amount_infos[limit].flag);
}

void result_take_streams(struct result *result, struct streams *streams) {
    if (!streams_close(streams) && !result->exit_code)
        result->exit_code = EXIT_FAILURE;
    result->is_truncated = streams->is_truncated;
    memcpy(result->output, streams->captured, sizeof result->output);
}

void result_take_model_usage(struct result *result, struct slice object, struct slice sentence) {
    object = json_slice_check(object, 0);
    if (!json_slice_starts(object, '{') || slice_has(object, '\n')) {
        log_line("the proxy's account of the calls to models is malformed; see `credproxy usage`");
        return;
    }
    buffer_clear(&result->model_usage);
    buffer_append(&result->model_usage, object);
    buffer_clear(&result->model_usage_sentence);
    buffer_append(&result->model_usage_sentence, sentence);
}

void result_write_refusals(struct json_writer *json, const struct summary *refusals) {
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

void result_write_ending(struct json_writer *json, const struct result *result) {
    json_write_string(JSON_KEY(json, "status"), result_status(result));
    json_write_signed(JSON_KEY(json, "exit_code"), result->exit_code);
    json_write_boolean(JSON_KEY(json, "truncated"), result->is_truncated);
    json_write_number(JSON_KEY(json, "duration_ms"), result->duration_ms);
    json_write_number(JSON_KEY(json, "cpu_ms"), result->cpu_ms);
    json_write_number(JSON_KEY(json, "memory_peak_bytes"), result->usage.memory_peak);
    result_write_refusals(JSON_KEY(json, "denied"), &result->refusals);
}

static void print_json(const struct result *result) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "id"), result->id);
    result_write_ending(&json, result);
    json_write_text(JSON_KEY(&json, "stdout"), buffer_slice(&result->output[STDOUT_FILENO]));
    json_write_text(JSON_KEY(&json, "stderr"), buffer_slice(&result->output[STDERR_FILENO]));
    notices_write_json(JSON_KEY(&json, "notices"), &result->notices);
    copy_report_write_json(JSON_KEY(&json, "copy"), &result->copy);
    json_write_raw(JSON_KEY(&json, "usage"),
                   buffer_length(&result->model_usage) ? buffer_slice(&result->model_usage) : SLICE("null"));
    json_end_object(&json);
    buffer_append_byte(&out, '\n');
    fwrite(buffer_slice(&out).data, 1, buffer_length(&out), stdout);
}

void result_print(const struct result *result, bool is_json, bool has_private_proxy) {
    if (is_json) {
        print_json(result);
        return;
    }
    summary_print(&result->refusals, has_private_proxy);
    notices_print(&result->notices);
    copy_report_print(&result->copy);
    if (buffer_length(&result->model_usage_sentence))
        log_line("%.*s", SLICE_ARGS(buffer_slice(&result->model_usage_sentence)));
}

void result_free(struct result *result) {
    for (size_t i = 0; i < STREAM_COUNT; i++)
        buffer_free(&result->output[i]);
    buffer_free(&result->model_usage);
    buffer_free(&result->model_usage_sentence);
    summary_free(&result->refusals);
    learned_rules_free(&result->learned);
    notices_free(&result->notices);
    copy_report_free(&result->copy);
}
