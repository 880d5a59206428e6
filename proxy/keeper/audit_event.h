/* The keeper's lines in the audit log: what happened to a sandbox, or to the proxy itself. */
#pragma once

#include "base/slice.h"

/* One key and value of an event. A list of details ends with a zeroed one. A detail with no text is left
 * out. */
struct event_detail {
    const char *key;
    struct slice text;
    bool is_number;
};

void audit_event(int log, const char *event, const struct event_detail *details);
