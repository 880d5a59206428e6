/* The keeper's lines in the audit log: what happened to a sandbox, or to the proxy itself. */
#pragma once

#include "base/slice.h"

/* A list of these ends with a zeroed one. One with no text is left out. */
struct event_detail {
    const char *key;
    struct slice text;
    bool is_number;
};

void audit_event(int log, const char *event, const struct event_detail *details);
