/* The keeper's lines in the audit log: what happened to a sandbox, or to the proxy itself. */
#pragma once

#include "base/json_writer.h"

/* One key and value of an event. A list of details ends with a zeroed one. A detail with no text is left
 * out. */
struct event_detail {
    const char *key;
    struct slice text;
    bool is_number;
};

/* This and audit_event_end() return whether the whole line was written. */
bool audit_event(int log, const char *event, const struct event_detail *details);

/* For an event whose members the caller writes between these two calls. */
struct json_writer audit_event_begin(struct buffer *line, const char *event);
bool audit_event_end(int log, struct json_writer *json);
