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

/* With no rules, everything passes. Returns a static description of the problem, or NULL. Each message is
 * held until it is whole, because none of it may be passed on if it mentions tools and cannot be read. */
const char *tool_filter_feed(struct tool_filter *filter, const struct body_rules *rules, struct slice data,
                             bool is_last, mask_sink *sink, void *context);
