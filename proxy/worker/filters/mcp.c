/* Takes the tools that a rule does not allow out of an MCP server's lists. */
#include "proxy/worker/inspect/mcp.h"
#include "proxy/worker/filters/openers.h"

#include <stdlib.h>

struct mcp_filter {
    struct filter filter;
    struct tool_filter tools;
};

static size_t filter_tools(struct filter *filter, struct slice data, bool is_last) {
    struct tool_filter *tools = &((struct mcp_filter *)filter)->tools;
    struct filter_chain *chain = filter->chain;
    filter_fail(filter, tool_filter_feed(tools, chain->options.listed_tools, data, is_last, filter_pass_piece,
                                         filter));
    share_hold(chain->share, buffer_length(&tools->pending));
    if (is_last)
        filter_pass(filter, SLICE(""), true);
    return data.length;
}

static void finish(struct filter *filter) {
    filter_tools(filter, SLICE(""), true);
}

static void free_filter(struct filter *filter) {
    buffer_free(&((struct mcp_filter *)filter)->tools.pending);
    free(filter);
}

const char *mcp_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = filter_tools, .finish = finish, .free = free_filter};
    if (!chain->options.listed_tools || !head->has_body || head->opens_tunnel)
        return NULL;
    if (head->status == 206 || message_is_grpc(head))
        return "it may list tools, and is a range or gRPC";
    struct slice content_type = message_content_type(head);
    struct mcp_filter *mcp = filter_new(chain, &type, sizeof *mcp);
    mcp->tools.is_event_stream = slice_take_prefix_any_case(&content_type, SLICE("text/event-stream"));
    chain->rewrites_body = true;
    return NULL;
}
