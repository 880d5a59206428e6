#include "proxy/worker/ingress/dns_message.h"
#include "tests/unit/support.h"

#include <stdlib.h>

#define HEADER "\x12\x34\1\0\0\1\0\0\0\0\0\0"

Test(dns, a_dot_inside_a_label_cannot_pass_for_a_separator) {
    struct dns_question question;
    cr_assert(dns_parse_question(SLICE(HEADER "\1a\4test\0\0\1\0\1"), &question));
    assert_slice(((struct slice){question.name, question.name_length}), "a.test");
    cr_assert(dns_parse_question(SLICE(HEADER "\6a.test\0\0\1\0\1"), &question));
    cr_assert(slice_equals((struct slice){question.name, question.name_length}, SLICE("a\0test")));
}

Test(dns, no_packet_overruns_the_question_or_the_answer) {
    uint64_t seed = 8;
    size_t parsed = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer built = {0};
        buffer_append(&built, SLICE(HEADER));
        for (size_t labels = random_below(&seed, 9); labels > 0; labels--) {
            int length = 1 + (int)random_below(&seed, 66);
            buffer_append_format(&built, "%c%0*d", length, length, 0);
        }
        buffer_append(&built, SLICE("\0\0\1\0\1"));
        /* Exactly sized, so that the sanitizer sees a read past the end. */
        size_t size = round % 2 ? buffer_length(&built) : 1 + random_below(&seed, buffer_length(&built));
        AUTO_FREE char *packet = memcpy(memory_new(size), buffer_slice(&built).data, size);
        struct dns_question question;
        uint8_t answer[DNS_ANSWER_SIZE_LIMIT];
        if (!dns_is_query((struct slice){packet, size}) ||
            !dns_parse_question((struct slice){packet, size}, &question))
            continue;
        parsed++;
        if (dns_write_answer((struct slice){packet, size}, &question, DNS_NO_ERROR, &(struct address){0},
                             answer) != buffer_length(&built) + 28)
            cr_assert_fail("round %d", round);
    }
    cr_assert(parsed > 2000 && parsed < 10000);
}
