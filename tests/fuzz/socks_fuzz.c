/* A message is complete with its last byte and no sooner, and a request names the origin that was sent. */
#include "proxy/worker/ingress/socks_message.h"
#include "tests/fuzz/fuzz.h"

static void check_counted(size_t (*read_message)(struct slice, struct slice *), struct slice input) {
    struct slice text;
    size_t size = read_message(input, &text);
    if (!size)
        return;
    assert(size <= input.length && text.data + text.length == input.data + size);
    assert((uint8_t)text.data[-1] == text.length);
    AUTO_FREE char *exact = fuzz_copy(slice_first(input, size - 1));
    assert(!read_message((struct slice){exact, size - 1}, &text));
    assert(read_message(slice_first(input, size), &text) == size);
}

static void check_request(struct slice input) {
    struct socks_request request;
    size_t size = socks_read_request(input, &request);
    assert(size <= input.length && !request.problem == (request.answer == SOCKS_SUCCEEDED));
    if (!size || request.problem)
        return;
    const uint8_t *bytes = (const uint8_t *)input.data;
    const struct host *host = &request.origin.host;
    fuzz_assert_canonical(host);
    assert(bytes[0] == SOCKS_VERSION && bytes[1] == 1);
    assert(request.origin.port && request.origin.port == (bytes[size - 2] << 8 | bytes[size - 1]));
    if (!host->is_address)
        assert(slice_equals_any_case(host_name(host), (struct slice){input.data + 5, host->length}));
    else if (bytes[3] != 3)
        assert(slice_ends_with(slice_first(input, size - 2), address_wire_bytes(&host->address)));
    AUTO_FREE char *exact = fuzz_copy(slice_first(input, size - 1));
    assert(!socks_read_request((struct slice){exact, size - 1}, &request));
}

void fuzz(struct slice input) {
    check_counted(socks_read_greeting, input);
    check_counted(socks_read_login, input);
    check_request(input);
}
