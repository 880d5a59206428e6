#include "proxy/worker/ingress/client_hello.h"

enum {

    RECORD_HANDSHAKE = 22,
    RECORD_COUNT_LIMIT = 256,

    MESSAGE_CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 34,
    EXTENSION_SERVER_NAME = 0,
};

/* After a failed take, all later ones yield nothing. */
struct reader {
    struct slice rest;
    bool *has_failed;
};

static struct slice take(struct reader *reader, size_t count) {
    *reader->has_failed |= count > reader->rest.length;
    struct slice taken = slice_first(reader->rest, *reader->has_failed ? 0 : count);
    reader->rest = slice_skip(reader->rest, *reader->has_failed ? reader->rest.length : count);
    return taken;
}

static size_t take_number(struct reader *reader, size_t width) {
    struct slice bytes = take(reader, width);
    size_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static struct reader take_vector(struct reader *reader, size_t width) {
    return (struct reader){take(reader, take_number(reader, width)), reader->has_failed};
}

static enum hello_result read_hello(struct reader hello, struct host *name) {
    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* session */
    take_vector(&hello, 2); /* ciphers */
    take_vector(&hello, 1); /* compression */
    struct reader extensions = hello.rest.length ? take_vector(&hello, 2) : hello;
    enum hello_result result = HELLO_NAMELESS;
    while (extensions.rest.length) {
        size_t type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type != EXTENSION_SERVER_NAME)
            continue;
        struct reader names = take_vector(&extension, 2);
        if (result == HELLO_NAMED || take_number(&names, 1) != 0 ||
            host_parse(take_vector(&names, 2).rest, name) || names.rest.length || extension.rest.length)
            return HELLO_MALFORMED;
        result = HELLO_NAMED;
    }
    return *hello.has_failed || hello.rest.length ? HELLO_MALFORMED : result;
}

enum hello_result client_hello_read(struct slice input, struct host *name) {
    char message[CLIENT_HELLO_LIMIT];
    size_t length = 0;
    bool is_short = false;
    struct reader records = {input, &is_short};
    for (size_t count = 0; count < RECORD_COUNT_LIMIT; count++) {
        size_t type = take_number(&records, 1);
        take(&records, 2); /* version */
        size_t size = take_number(&records, 2);
        if (!is_short && (type != RECORD_HANDSHAKE || size > sizeof message - length))
            return HELLO_MALFORMED;
        struct slice record = take(&records, size);
        if (is_short)
            return HELLO_INCOMPLETE;
        memcpy(message + length, record.data, size);
        length += size;

        bool has_failed = false;
        struct reader handshake = {{message, length}, &has_failed};
        size_t message_type = take_number(&handshake, 1);
        struct reader hello = take_vector(&handshake, 3);
        if (!has_failed)
            return message_type == MESSAGE_CLIENT_HELLO && !handshake.rest.length ? read_hello(hello, name)
                                                                                  : HELLO_MALFORMED;
    }
    return HELLO_MALFORMED;
}
