/* The filter's output does not depend on how a reply arrives, needs no second pass, and lists only allowed
 * tools. Without rules, nothing changes. */
#include "base/json_slice.h"
#include "proxy/common/json.h"
#include "proxy/worker/inspect/mcp.h"
#include "tests/fuzz/inspecting.h"

/* What came out before any problem. */
static struct buffer run_filter(const struct body_rules *rules, bool is_event_stream, struct slice text,
                                uint64_t *seed) {
    struct tool_filter filter = {is_event_stream};
    struct buffer out = {0};
    const char *problem = NULL;
    while (seed && text.length && !problem)
        problem = tool_filter_feed(&filter, rules, fuzz_take_piece(seed, &text), false, fuzz_collect, &out);
    if (!problem)
        tool_filter_feed(&filter, rules, text, true, fuzz_collect, &out);
    buffer_free(&filter.pending);
    return out;
}

static void check_list(struct slice text) {
    AUTO_JSON json_t *root = json_read(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL);
    const json_t *tools = json_find(root, "result", "tools", NULL);
    for (size_t i = 0; i < json_array_size(tools); i++) {
        struct slice name = json_text(json_object_get(json_array_get(tools, i), "name"));
        assert(slice_equals(name, SLICE("comment")) || slice_equals(slice_first(name, 4), SLICE("get_")));
    }
}

void fuzz(struct slice input) {
    const struct body_rules *rules = inspecting_rules(BODY_MCP);
    uint64_t seed = fuzz_seed(input);
    for (int is_event_stream = 0; is_event_stream < 2; is_event_stream++) {
        AUTO_BUFFER struct buffer whole = run_filter(rules, is_event_stream, input, NULL);
        AUTO_BUFFER struct buffer split = run_filter(rules, is_event_stream, input, &seed);
        AUTO_BUFFER struct buffer twice = run_filter(rules, is_event_stream, buffer_slice(&whole), NULL);
        AUTO_BUFFER struct buffer unruled = run_filter(NULL, is_event_stream, input, &seed);
        struct slice out = buffer_slice(&whole);
        assert(slice_equals(out, buffer_slice(&split)));
        assert(slice_equals(out, buffer_slice(&twice)));
        assert(slice_equals(buffer_slice(&unruled), input));
        if (!is_event_stream) {
            check_list(out);
            unsigned leniency = JSON_LONE_SURROGATES | JSON_ANY_BYTES;
            assert(!out.length || !json_slice_check(input, leniency).length ||
                   json_slice_check(out, leniency).length);
        }
    }
}
