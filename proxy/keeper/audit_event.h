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

struct keeper;

/* `sandbox` is a tenant's name, or NULL. This and audit_event_end() return whether the line was written. If
 * it was not, it waits for audit_events_flush(). */
bool audit_event(struct keeper *keeper, const char *event, const char *sandbox,
                 const struct event_detail *details);

/* For an event whose other members the caller writes between these two calls. */
struct json_writer audit_event_begin(struct keeper *keeper, struct buffer *line, const char *event,
                                     const char *sandbox);
bool audit_event_end(struct keeper *keeper, struct json_writer *json);

bool audit_events_flush(struct keeper *keeper);
