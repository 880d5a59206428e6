#include "proxy/keeper/audit_event.h"

#include "base/error.h"
#include "proxy/common/audit_file.h"

enum {
    DETAIL_SIZE_LIMIT = 1024
};

struct json_writer audit_event_begin(struct buffer *line, const char *event) {
    struct json_writer json = {line};
    json_begin_object(&json);
    audit_write_time(JSON_KEY(&json, "time"));
    json_write_string(JSON_KEY(&json, "event"), event);
    return json;
}

bool audit_event_end(int log, struct json_writer *json) {
    json_end_object(json);
    buffer_append_byte(json->out, '\n');

    static bool is_failing;
    static bool is_mid_line;
    if (is_mid_line)
        is_mid_line = !audit_file_write(log, SLICE("\n"), true);
    size_t written = is_mid_line ? 0 : audit_file_write(log, buffer_slice(json->out), is_failing);
    is_failing = written < buffer_length(json->out);
    is_mid_line |= is_failing && written;
    if (is_failing)
        log_line("cannot write the audit log: %m");
    return !is_failing;
}

bool audit_event(int log, const char *event, const struct event_detail *details) {
    AUTO_BUFFER struct buffer line = {0};
    struct json_writer json = audit_event_begin(&line, event);
    for (const struct event_detail *detail = details; detail->key; detail++) {
        uint64_t number = 0;
        if (!detail->text.length)
            continue;
        json_write_key(&json, slice_of(detail->key));
        if (detail->is_number && slice_to_number(detail->text, INT64_MAX, &number))
            json_write_number(&json, number);
        else
            json_write_bytes(&json, slice_first(detail->text, DETAIL_SIZE_LIMIT));
    }
    return audit_event_end(log, &json);
}
