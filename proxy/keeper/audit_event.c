#include "proxy/keeper/audit_event.h"

#include "proxy/keeper/session.h"

enum {
    DETAIL_SIZE_LIMIT = 1024
};

struct json_writer audit_event_begin(struct keeper *keeper, struct buffer *line, const char *event,
                                     const char *sandbox) {
    struct json_writer json = {line};
    json_begin_object(&json);
    audit_write_time(JSON_KEY(&json, "time"));
    json_write_string(JSON_KEY(&json, "event"), event);
    if (sandbox && sandbox[0]) {
        json_write_string(JSON_KEY(&json, "sandbox"), sandbox);
        label_write_container(&json, session_find_label(keeper, sandbox));
    }
    return json;
}

bool audit_events_flush(struct keeper *keeper) {
    bool was_failing = keeper->audit.is_failing;
    if (!audit_file_flush(&keeper->audit)) {
        if (!was_failing)
            log_line("cannot write the audit log: %m");
        return false;
    }
    if (keeper->lost_events)
        log_line("the audit log can be written again; %llu events were lost",
                 (unsigned long long)keeper->lost_events);
    keeper->lost_events = 0;
    return true;
}

bool audit_event_end(struct keeper *keeper, struct json_writer *json) {
    json_end_object(json);
    buffer_append_byte(json->out, '\n');
    bool is_lost = audit_file_is_full(&keeper->audit) && !audit_events_flush(keeper);
    keeper->lost_events += is_lost;
    if (!is_lost)
        buffer_append(&keeper->audit.lines, buffer_slice(json->out));
    return !is_lost && audit_events_flush(keeper);
}

bool audit_event(struct keeper *keeper, const char *event, const char *sandbox,
                 const struct event_detail *details) {
    AUTO_BUFFER struct buffer line = {0};
    struct json_writer json = audit_event_begin(keeper, &line, event, sandbox);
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
    return audit_event_end(keeper, &json);
}
