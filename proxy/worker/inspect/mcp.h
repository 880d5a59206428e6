/* Takes the tools that a rule does not allow out of an MCP server's lists, in a JSON reply or an event
 * stream. */
#pragma once

#include "base/buffer.h"
#include "conf/model/body_rules.h"
#include "proxy/worker/mask/mask.h"

struct tool_filter {
    bool is_event_stream;
    struct buffer pending;
    size_t scanned;
};

/* With no rules, everything passes. Returns a static description of the problem, or NULL. A message that may
 * list tools and cannot be read is a problem, and none of it is passed on. */
const char *tool_filter_feed(struct tool_filter *filter, const struct body_rules *rules, struct slice data,
                             bool is_last, mask_sink *sink, void *context);
