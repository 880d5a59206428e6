/* The input is a model's reply, a call and a client's WebSocket frames. A reply's counts do not depend on how
 * it is cut into pieces. A call that passes is still JSON once it is capped, and has that cap for a server
 * that ignores the case of keys. */
#include "base/json_slice.h"
#include "proxy/common/json.h"
#include "proxy/worker/meter/client_frames.h"
#include "proxy/worker/meter/reading.h"
#include "proxy/worker/meter/rewrite.h"
#include "tests/fuzz/fuzz.h"

#include <strings.h>

enum {
    CAP = 17
};

static struct call_ending read_reply(enum model_api api, struct slice body, uint64_t *seed) {
    struct reading reading = {0};
    reading_start(&reading, api, FRAMING_UNKNOWN);
    if (!seed)
        reading_feed(&reading, body);
    for (struct slice piece; seed && (piece = fuzz_take_piece(seed, &body)).length;)
        reading_feed(&reading, piece);
    reading_end(&reading);
    reading_free(&reading);
    return tally_ending(&reading.tally, false);
}

static void check_reply(enum model_api api, struct slice body, uint64_t *seed) {
    struct call_ending whole = read_reply(api, body, NULL);
    struct call_ending cut = read_reply(api, body, seed);
    struct slice text = slice_trim(body);
    /* A whole event is parsed only if it spells "usage" as servers do. */
    if (json_slice_starts(text, '{') || json_slice_starts(text, '['))
        assert(memcmp(&whole, &cut, sizeof whole) == 0);
}

static void check_caps(json_t *root) {
    for (void *item = json_object_iter(root); item; item = json_object_iter_next(root, item))
        if (strcasecmp(json_object_iter_key(item), "max_tokens") == 0)
            assert(json_number_value(json_object_iter_value(item)) <= CAP);
    assert(json_number_value(json_object_get(root, "max_tokens")) > 0 ||
           json_number_value(json_object_get(root, "max_completion_tokens")) > 0);
}

static void check_call(enum model_api api, struct slice body) {
    struct model_endpoint endpoint = {ENDPOINT_CALL, api};
    struct call_request first = {0};
    struct call_request second = {0};
    struct error error;
    AUTO_BUFFER struct buffer capped = {0};
    if (!call_request_read(&first, &endpoint, &(struct fields){0}, body, &error))
        return;
    assert(first.bounds.input <= SPEND_MOST && first.bounds.copies);
    if (call_rewrite(&first, &endpoint, CAP, body, &capped))
        body = buffer_slice(&capped);
    assert(call_request_read(&second, &endpoint, &(struct fields){0}, body, &error));
    assert(second.bounds.cap && second.bounds.cap <= CAP && !call_rewrite_adds_usage(&second));
    AUTO_JSON json_t *root = json_read(body, JSON_DECODE_INT_AS_REAL);
    if (root && (api == API_CHAT || api == API_MESSAGES))
        check_caps(root);
}

static void check_frames(struct slice input, uint64_t *seed) {
    struct client_frames frames = {0};
    AUTO_BUFFER struct buffer framed = {0};
    size_t count = 0;
    frame_append(&framed, WEBSOCKET_TEXT, input, true);
    buffer_append(&framed, input);
    for (struct slice rest = buffer_slice(&framed), control; rest.length;) {
        buffer_append(&frames.input, fuzz_take_piece(seed, &rest));
        for (enum frame_news news; (news = client_frames_next(&frames, &control));) {
            assert(count++ || slice_equals(buffer_slice(&frames.message), input));
            if (news == FRAMES_HAVE_MESSAGE)
                buffer_free(&frames.message);
        }
    }
    assert(count);
    client_frames_free(&frames);
}

void fuzz(struct slice input) {
    uint64_t seed = fuzz_seed(input);
    for (enum model_api api = 0; api < API_COUNT; api++) {
        check_reply(api, input, &seed);
        check_call(api, input);
    }
    check_frames(input, &seed);
}
