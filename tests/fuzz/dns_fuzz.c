/* A name stands for exactly the labels that were sent, and the answer repeats the question and little else.
 */
#include "base/sandbox_network.h"
#include "proxy/worker/ingress/dns_message.h"
#include "tests/fuzz/fuzz.h"

enum {
    RECORD_SIZE = 16,
    TYPE_AND_CLASS_SIZE = 4,
};

static void check_name(struct slice packet, const struct dns_question *question) {
    struct slice name = {question->name, question->name_length};
    assert(name.length < DNS_NAME_LIMIT && question->size <= packet.length);
    if (slice_has(name, 0)) {
        assert(host_parse(name, &(struct host){0}));
        return;
    }
    AUTO_BUFFER struct buffer wire = {0};
    while (name.length) {
        struct slice label = slice_take_until(&name, '.');
        buffer_append_byte(&wire, (char)label.length);
        buffer_append(&wire, label);
    }
    buffer_append_byte(&wire, 0);
    struct slice sent =
        slice_skip(slice_first(packet, question->size - TYPE_AND_CLASS_SIZE), DNS_HEADER_SIZE);
    assert(slice_equals(buffer_slice(&wire), sent));
}

void fuzz(struct slice input) {
    if (!dns_is_query(input))
        return;
    struct dns_question question;
    uint8_t answer[DNS_ANSWER_SIZE_LIMIT];
    size_t size = 0;
    if (dns_parse_question(input, &question)) {
        check_name(input, &question);
        size = dns_write_answer(input, &question, DNS_NO_ERROR, &sandbox_web_address, answer);
        assert(size == question.size + RECORD_SIZE && size <= sizeof answer);
        assert(
            !memcmp(answer + DNS_HEADER_SIZE, input.data + DNS_HEADER_SIZE, question.size - DNS_HEADER_SIZE));
    } else {
        size = dns_write_answer(input, NULL, DNS_FORMAT_ERROR, NULL, answer);
        assert(size == DNS_HEADER_SIZE);
    }
    assert(memcmp(answer, input.data, 2) == 0);
    assert(!dns_is_query((struct slice){(const char *)answer, size})); /* or two of us could loop */
}
