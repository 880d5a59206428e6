/* Whatever a client sends to `netpolicy mcp` or `session`, and however it is cut, each answer is one line of
 * JSON. A model's call never sets a variable, and its answer stays bounded whatever the command prints. */
#include "base/json_slice.h"
#include "netpolicy/mcp/server.h"
#include "netpolicy/session/frames.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

enum {
    ANSWER_LIMIT = 256 * 1024, /* 32 KiB of control characters, each escaped */
    MOST_COPIES = 40,
};

/* No sandbox becomes ready, so the input itself stands in for each command's output. */
static void finish_call(struct session *session, struct call *call, struct slice input, uint64_t *seed) {
    assert(!call->request.variables.count && call->request.timeout_ms);
    assert(strcmp(call->request.command[0], "sh") == 0 || strstr(call->request.command[0], "netpolicy:"));
    struct slice output = slice_skip(input, fuzz_below(seed, input.length + 1));
    call->is_started = true;
    for (size_t count = call->is_raw ? fuzz_below(seed, MOST_COPIES) : 1; count; count--) {
        buffer_append(&call->streams.captured[STDOUT_FILENO], output);
        session_review(session, call);
    }
    call->execution.has_ended = true;
    session_review(session, call);
}

static void converse(struct session *session, struct slice input, bool is_mcp) {
    uint64_t seed = fuzz_seed(input);
    for (struct slice rest = input; rest.length;) {
        buffer_append(&session->input, fuzz_take_piece(&seed, &rest));
        session_take_input(session);
    }
    list_each (link, &session->calls)
        if (is_mcp)
            finish_call(session, CONTAINER_OF(link, struct call, link), input, &seed);
    session_close(session);
    assert(!session->call_count);
    for (struct slice rest = buffer_slice(&session->output); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        assert(json_slice_starts(json_slice_check(line, JSON_LONE_SURROGATES), '{'));
        assert(line.length < ANSWER_LIMIT + 6 * input.length);
    }
    buffer_free(&session->output);
}

void fuzz(struct slice input) {
    struct frames frames = {0};
    converse(&(struct session){.dialect = &mcp_dialect}, input, true);
    converse(&(struct session){.dialect = &frames_dialect, .context = &frames}, input, false);
}
