/* The filter's output does not depend on how a reply arrives, needs no second pass, and lists only allowed
 * tools. Without rules, nothing changes. */
#include "base/json_slice.h"
#include "proxy/common/json.h"
#include "proxy/worker/filters/chain.h"
#include "tests/fuzz/inspecting.h"

/* What came out before any problem. */
struct reply {
    struct filter_chain chain;
    struct buffer shown;
};

static void collect(struct filter_chain *chain, struct slice data) {
    buffer_append(&CONTAINER_OF(chain, struct reply, chain)->shown, data);
}

static struct buffer run_filter(const struct body_rules *rules, bool is_event_stream, struct slice text,
                                uint64_t *seed) {
    struct field type = {SLICE("content-type"),
                         is_event_stream ? SLICE("text/event-stream") : SLICE("application/json"),
                         FIELD_CONTENT_TYPE};
    struct reply reply = {.chain = {.options.listed_tools = inspecting_rules(BODY_MCP),
                                    .share = &(struct share){0},
                                    .output = collect}};
    assert(!filter_chain_open(&reply.chain,
                              &(struct message){.status = 200, .fields = {&type, 1}, .has_body = true}));
    reply.chain.options.listed_tools = rules; /* as after a reload */
    const char *problem = NULL;
    size_t taken = 0;
    while (seed && text.length && !problem)
        problem = filter_chain_write(&reply.chain, fuzz_take_piece(seed, &text), false, &taken);
    if (!problem)
        filter_chain_write(&reply.chain, text, true, &taken);
    filter_chain_free(&reply.chain);
    return reply.shown;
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
