/* An agent's settings, once read and written, can be read again and are then written the same. A text in
 * which no credential is found passes unchanged, and one that is known never passes. */
#include "netpolicy/credentials/credentials.h"
#include "netpolicy/values/json.h"
#include "netpolicy/values/toml.h"
#include "tests/fuzz/fuzz.h"

#define KNOWN "known-value-1"

static void check_round_trip(struct slice input,
                             struct value *(*read)(struct arena *, struct slice, struct error *),
                             void (*write)(const struct value *, struct buffer *)) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    struct error error;
    const struct value *value = read(&arena, input, &error);
    if (!value)
        return;
    write(value, &first);
    value = read(&arena, buffer_slice(&first), &error);
    if (!value) { /* a table of an array is written inline, which nests one deeper */
        assert(strstr(error.text, "too deep"));
        return;
    }
    write(value, &second);
    assert(slice_equals(buffer_slice(&first), buffer_slice(&second)));
}

void fuzz(struct slice input) {
    check_round_trip(input, value_read_json, value_write_json);
    check_round_trip(input, value_read_toml, value_write_toml);

    AUTO_ARENA struct arena arena = {0};
    struct credentials credentials = {.arena = &arena};
    credentials_learn(&credentials, KNOWN);
    for (enum credential_search search = SEARCH_BINARY; search <= SEARCH_SETTING; search++) {
        AUTO_BUFFER struct buffer out = {0};
        assert(credentials_remove(&credentials, input, search, &out) ||
               slice_equals(buffer_slice(&out), input));
        assert(!fuzz_contains(buffer_slice(&out), SLICE(KNOWN)));
    }
}
