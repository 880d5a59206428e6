#include "proxy/worker/ingress/client_hello.h"
#include "tests/unit/support.h"

#include <openssl/ssl.h>

#define NAME "api.example.test"

enum {
    RECORD_HEADER_SIZE = 5
};

static struct buffer make_hello(const char *name, int version) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *session = SSL_new(context);
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_max_proto_version(session, version);
    if (name)
        SSL_set_tlsext_host_name(session, name);
    cr_assert_eq(SSL_get_error(session, SSL_connect(session)), SSL_ERROR_WANT_READ);
    char *bytes = NULL;
    long length = BIO_get_mem_data(SSL_get_wbio(session), &bytes);
    struct buffer hello = {0};
    buffer_append(&hello, (struct slice){bytes, (size_t)length});
    SSL_free(session);
    SSL_CTX_free(context);
    return hello;
}

static enum hello_result read_copy(struct slice input, struct host *name) {
    AUTO_FREE char *copy = exact_copy(input);
    return client_hello_read((struct slice){copy, input.length}, name);
}

static void assert_named_only_when_whole(struct slice hello) {
    struct host name;
    for (size_t length = 0; length < hello.length; length++)
        if (read_copy(slice_first(hello, length), &name) != HELLO_INCOMPLETE)
            cr_assert_fail("decided after %zu of %zu bytes", length, hello.length);
    cr_assert_eq(read_copy(hello, &name), HELLO_NAMED);
    cr_assert_str_eq(name.name, NAME);
}

Test(client_hello, the_name_is_found_once_all_has_come) {
    for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
        AUTO_BUFFER struct buffer named = make_hello("API.Example.test", version);
        AUTO_BUFFER struct buffer nameless = make_hello(NULL, version);
        AUTO_BUFFER struct buffer misnamed = make_hello("not/a name", version);
        struct host name;
        assert_named_only_when_whole(buffer_slice(&named));
        cr_assert_eq(read_copy(buffer_slice(&nameless), &name), HELLO_NAMELESS);
        cr_assert_eq(read_copy(buffer_slice(&misnamed), &name), HELLO_MALFORMED);
        buffer_append(&named, SLICE("\x17\3\3\0\5early"));
        cr_assert_eq(read_copy(buffer_slice(&named), &name), HELLO_NAMED);
    }
}

static void append_record(struct buffer *records, struct slice content) {
    const char header[] = {22, 3, 1, (char)(content.length >> 8), (char)content.length};
    buffer_append(records, (struct slice){header, sizeof header});
    buffer_append(records, content);
}

Test(client_hello, it_may_be_split_over_records) {
    uint64_t seed = 14;
    AUTO_BUFFER struct buffer hello = make_hello(NAME, TLS1_3_VERSION);
    for (int round = 0; round < 20; round++) {
        AUTO_BUFFER struct buffer records = {0};
        for (struct slice rest = slice_skip(buffer_slice(&hello), RECORD_HEADER_SIZE); rest.length;) {
            struct slice piece = slice_first(rest, 1 + random_below(&seed, 60));
            append_record(&records, piece);
            rest = slice_skip(rest, piece.length);
        }
        assert_named_only_when_whole(buffer_slice(&records));
    }
}

static enum hello_result read_with_extensions(struct slice extensions) {
    static const char empty_fields[34 + 1 + 2 + 1]; /* version and random, session, ciphers, compression */
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer record = {0};
    buffer_append(&message, SLICE("\1\0\0"));
    buffer_append_byte(&message, (char)(sizeof empty_fields + 2 + extensions.length));
    buffer_append(&message, (struct slice){empty_fields, sizeof empty_fields});
    buffer_append(&message, (struct slice){(char[]){0, (char)extensions.length}, 2});
    buffer_append(&message, extensions);
    append_record(&record, buffer_slice(&message));
    return read_copy(buffer_slice(&record), &(struct host){0});
}

Test(client_hello, a_second_name_is_refused) {
    cr_assert_eq(read_with_extensions(SLICE("\0\0\0\6\0\4\0\0\1x")), HELLO_NAMED);
    cr_assert_eq(read_with_extensions(SLICE("\0\0\0\6\0\4\0\0\1x\0\0\0\6\0\4\0\0\1y")), HELLO_MALFORMED);
    cr_assert_eq(read_with_extensions(SLICE("\0\0\0\12\0\10\0\0\1x\0\0\1y")), HELLO_MALFORMED);
}

Test(client_hello, the_wait_for_it_is_bounded) {
    AUTO_BUFFER struct buffer empty_records = {0};
    for (int count = 0; count < 1000; count++)
        append_record(&empty_records, SLICE(""));
    cr_assert_eq(read_copy(buffer_slice(&empty_records), &(struct host){0}), HELLO_MALFORMED);
    cr_assert_eq(read_copy(SLICE("\x16\3\1\x40\1"), &(struct host){0}), HELLO_MALFORMED);
}

Test(client_hello, damage_yields_a_valid_name_or_none) {
    uint64_t seed = 15;
    AUTO_BUFFER struct buffer hello = make_hello(NAME, TLS1_3_VERSION);
    size_t length = buffer_length(&hello);
    for (int round = 0; round < 10000; round++) {
        AUTO_FREE char *damaged = exact_copy(buffer_slice(&hello));
        for (int count = 0; count <= round % 3; count++)
            damaged[random_below(&seed, length)] = (char)random_below(&seed, 256);
        struct host name;
        if (client_hello_read((struct slice){damaged, length}, &name) == HELLO_NAMED &&
            host_parse(host_name(&name), &(struct host){0}))
            cr_assert_fail("round %d", round);
    }
}
