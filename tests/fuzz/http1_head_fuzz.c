/* The end of a head does not depend on how it arrives, and a head that is accepted has one meaning. */
#include "proxy/common/http/http1_head.h"
#include "tests/fuzz/fuzz.h"

static size_t measure_in_pieces(struct slice input) {
    uint64_t seed = fuzz_seed(input);
    size_t scanned = 0;
    size_t size = 0;
    for (struct slice rest = input; rest.length && !size;) {
        fuzz_take_piece(&seed, &rest);
        size = http1_measure_head(slice_first(input, input.length - rest.length), &scanned);
    }
    return size;
}

static size_t count_lines(struct slice text, struct slice start) {
    size_t count = 0;
    slice_take_until(&text, '\n');
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        count += slice_take_prefix_any_case(&line, start);
    }
    return count;
}

static void check_text(struct slice value, struct slice text) {
    assert(fuzz_is_within(value, text));
    assert(!slice_has(value, '\r') && !slice_has(value, '\n') && !slice_has(value, 0));
}

static void check_fields(const struct http1_head *head, struct slice text) {
    assert(head->message.fields.count <= FIELD_COUNT_LIMIT);
    vector_each (field, &head->message.fields) {
        check_text(field->name, text);
        check_text(field->value, text);
        assert(slice_is_token(field->name));
        assert(field->kind == FIELD_OTHER || field->kind > FIELD_HOP_BY_HOP);
        assert(!slice_equals_any_case(field->name, SLICE("content-length")));
        assert(!slice_equals_any_case(field->name, SLICE("transfer-encoding")));
    }
}

static void check_request(const struct http1_head *head, struct slice text) {
    size_t lengths = count_lines(text, SLICE("content-length:"));
    size_t codings = count_lines(text, SLICE("transfer-encoding:"));
    assert(lengths + codings <= 1 && count_lines(text, SLICE("host:")) <= 1);
    assert(!codings || head->framing == FRAMING_CHUNKED);
    assert(!lengths || head->message.has_length);
    assert(head->framing != FRAMING_UNTIL_CLOSE);
    assert(!count_lines(text, SLICE(" ")) && !count_lines(text, SLICE("\t")));
    for (size_t i = 1; i < text.length; i++)
        assert((text.data[i] == '\n') == (text.data[i - 1] == '\r'));
    assert(slice_is_token(head->message.method) && !slice_has(head->message.target, ' '));
    check_text(head->message.target, text);
    check_text(head->message.authority, text);
    check_fields(head, text);
}

static void check_reply(const struct http1_head *head, struct slice text, bool answers_head_request) {
    unsigned status = head->message.status;
    assert(status >= 100 && status <= 999);
    assert(!head->message.has_body ||
           !(answers_head_request || status < 200 || status == 204 || status == 304));
    assert(head->framing != FRAMING_UNTIL_CLOSE || !head->keeps_alive);
    assert(head->framing != FRAMING_CHUNKED || !head->message.has_length);
    check_text(head->message.phrase, text);
    check_fields(head, text);
}

void fuzz(struct slice input) {
    size_t size = http1_measure_head(input, &(size_t){0});
    assert(size <= input.length && size == measure_in_pieces(input));
    if (!size)
        return;
    AUTO_FREE char *exact = fuzz_copy(slice_first(input, size));
    struct slice text = {exact, size};
    struct http1_head head;
    if (!http1_parse_request(text, &head))
        check_request(&head, text);
    for (int answers_head_request = 0; answers_head_request < 2; answers_head_request++)
        if (!http1_parse_reply(text, answers_head_request, &head))
            check_reply(&head, text, answers_head_request);
    if (!http1_parse_trailers(text, &head))
        check_fields(&head, text);
}
