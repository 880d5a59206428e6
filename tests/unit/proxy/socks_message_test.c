#include "proxy/worker/ingress/socks_message.h"
#include "tests/unit/support.h"

static void assert_reads(size_t (*read)(struct slice, struct slice *), struct slice message,
                         const char *expected) {
    struct slice text;
    for (size_t length = 0; length < message.length; length++) {
        AUTO_FREE char *copy = exact_copy(slice_first(message, length));
        cr_assert_eq(read((struct slice){copy, length}, &text), 0);
    }
    AUTO_BUFFER struct buffer input = {0};
    buffer_append(&input, message);
    buffer_append(&input, SLICE("next"));
    cr_assert_eq(read(buffer_slice(&input), &text), message.length);
    assert_slice(text, expected);
}

Test(socks_message, a_greeting_and_a_login_are_read_once_whole) {
    assert_reads(socks_read_greeting, SLICE("\5\2\1\2"), "\1\2");
    assert_reads(socks_read_greeting, SLICE("\5\0"), "");
    assert_reads(socks_read_login, SLICE("\1\4user\5token"), "token");
    assert_reads(socks_read_login, SLICE("\1\0\0"), "");
}

static size_t read_request(struct slice input, struct socks_request *request) {
    AUTO_FREE char *copy = exact_copy(input);
    return socks_read_request((struct slice){copy, input.length}, request);
}

Test(socks_message, a_request_is_read_once_whole) {
    static const struct {
        struct slice bytes;
        const char *host;
        uint16_t port;
    } cases[] = {
        {SLICE_INIT("\5\1\0\1\xc0\0\2\1\1\xbb"), "192.0.2.1", 443},
        {SLICE_INIT("\5\1\0\4\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1\xff\xff"), "2001:db8::1", 65535},
        {SLICE_INIT("\5\1\0\3\7X.Test.\0\x50"), "x.test", 80},
        {SLICE_INIT("\5\1\0\3\3::1\0\x16"), "::1", 22},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct socks_request request;
        for (size_t length = 0; length < cases[i].bytes.length; length++)
            cr_assert_eq(read_request(slice_first(cases[i].bytes, length), &request), 0);
        cr_assert_eq(read_request(cases[i].bytes, &request), cases[i].bytes.length);
        cr_assert_eq(request.answer, SOCKS_SUCCEEDED);
        cr_assert_str_eq(request.origin.host.name, cases[i].host);
        cr_assert_eq(request.origin.port, cases[i].port);
    }
}

Test(socks_message, a_bad_request_gets_the_fitting_answer) {
    static const struct {
        struct slice bytes;
        enum socks_answer answer;
    } cases[] = {
        {SLICE_INIT("\5\2\0\1"), SOCKS_UNKNOWN_COMMAND},      {SLICE_INIT("\4\1\0\1"), SOCKS_UNKNOWN_COMMAND},
        {SLICE_INIT("\5\1\0\2"), SOCKS_UNKNOWN_ADDRESS_TYPE}, {SLICE_INIT("\5\1\0\3\0\0\1"), SOCKS_FAILED},
        {SLICE_INIT("\5\1\0\3\3x\0y\0\1"), SOCKS_FAILED},     {SLICE_INIT("\5\1\0\3\1x\0\0"), SOCKS_FAILED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct socks_request request;
        cr_assert_gt(read_request(cases[i].bytes, &request), 0);
        cr_assert(request.answer == cases[i].answer && request.problem, "case %zu", i);
    }
}

Test(socks_message, any_bytes_yield_a_valid_origin_or_none) {
    static const char alphabet[] = {0, 1, 2, 3, 4, 5, 'x', 'x', '.', '\xff'};
    uint64_t seed = 16;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char bytes[24] = {SOCKS_VERSION, 1};
        for (size_t i = 2; i < sizeof bytes; i++)
            bytes[i] = random_choice(&seed, alphabet);
        struct slice input = {bytes, random_below(&seed, sizeof bytes + 1)};
        struct socks_request request;
        size_t size = read_request(input, &request);
        bool is_accepted = size && !request.answer;
        accepted += is_accepted;
        if (size > input.length ||
            (is_accepted &&
             (!request.origin.port || host_parse(host_name(&request.origin.host), &(struct host){0}))))
            cr_assert_fail("round %d", round);
    }
    cr_assert_gt(accepted, 1000);
}
