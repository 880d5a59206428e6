#include "proxy/worker/io/tls_stream.h"

#include "certs/openssl.h"

#include <openssl/err.h>

enum {
    RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
    /* A peer that reads nothing could otherwise make us queue protocol replies without end. */
    WIRE_OUTPUT_LIMIT = 4 * 1024 * 1024,
};

static _Thread_local BIO_METHOD *method;

static int read_wire(BIO *bio, char *out, size_t size, size_t *count) {
    struct buffer *wire = &((struct connection *)BIO_get_data(bio))->wire_input;
    struct slice bytes = slice_first(buffer_slice(wire), size);
    BIO_clear_retry_flags(bio);
    *count = bytes.length;
    if (!bytes.length) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, bytes.data, bytes.length);
    buffer_consume(wire, bytes.length);
    return 1;
}

static int write_wire(BIO *bio, const char *bytes, size_t length, size_t *count) {
    struct buffer *wire = &((struct connection *)BIO_get_data(bio))->wire_output;
    BIO_clear_retry_flags(bio);
    if (buffer_length(wire) > WIRE_OUTPUT_LIMIT)
        return 0;
    buffer_append(wire, (struct slice){bytes, length});
    *count = length;
    return 1;
}

static long control_wire(BIO *bio, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

void tls_stream_attach(struct connection *connection) {
    if (!method) {
        method = memory_require(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "connection"));
        BIO_meth_set_read_ex(method, read_wire);
        BIO_meth_set_write_ex(method, write_wire);
        BIO_meth_set_ctrl(method, control_wire);
    }
    BIO *bio = memory_require(BIO_new(method));
    BIO_set_data(bio, connection);
    BIO_set_init(bio, 1);
    SSL_set_bio(connection->tls, bio, bio);
    SSL_set_mode(connection->tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_options(connection->tls, SSL_OP_NO_RENEGOTIATION);
}

void tls_stream_free_method(void) {
    BIO_meth_free(method);
    method = NULL;
}

static void note_failure(struct connection *connection) {
    long verification = SSL_get_verify_result(connection->tls);
    const char *problem = openssl_problem();
    connection->tls_problem =
        verification == X509_V_OK ? problem : X509_verify_cert_error_string(verification);
    connection->input_state = INPUT_CUT;
}

static void note_pause(struct connection *connection) {
    int cause = SSL_get_error(connection->tls, 0);
    if (cause == SSL_ERROR_ZERO_RETURN)
        connection->input_state = INPUT_ENDED;
    else if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_X509_LOOKUP)
        note_failure(connection);
}

static void read_records(struct connection *connection) {
    buffer_reserve(&connection->input, buffer_length(&connection->wire_input) + RECORD_SIZE);
    while (buffer_length(&connection->wire_input) || SSL_pending(connection->tls)) {
        size_t count = 0;
        struct buffer *input = &connection->input;
        char *room = buffer_reserve(input, 1);
        if (!SSL_read_ex(connection->tls, room, input->capacity - input->end, &count)) {
            note_pause(connection);
            return;
        }
        buffer_commit(input, count);
    }
}

void tls_stream_decrypt(struct connection *connection) {
    if (connection->is_handshaking && connection->input_state == INPUT_OPEN) {
        ERR_clear_error();
        if (SSL_do_handshake(connection->tls) == 1)
            connection->is_handshaking = false;
        else
            note_pause(connection);
    }
    if (!connection->is_handshaking && connection->input_state == INPUT_OPEN &&
        buffer_length(&connection->wire_input))
        read_records(connection);
    if (connection->input_state != INPUT_OPEN)
        buffer_clear(&connection->wire_input);
    else if (connection->wire_state != INPUT_OPEN)
        connection->input_state = INPUT_CUT; /* no close_notify, so data may be missing (RFC 9112, 9.8) */
}

void tls_stream_encrypt(struct connection *connection) {
    if (connection->is_handshaking)
        return;
    struct slice plain = buffer_slice(&connection->output);
    if (plain.length && !connection->tls_problem) {
        size_t count = 0;
        buffer_reserve(&connection->wire_output, plain.length + plain.length / 256 + 64);
        if (!SSL_write_ex(connection->tls, plain.data, plain.length, &count)) {
            note_failure(connection);
            connection_wake(connection);
        }
    }
    buffer_clear(&connection->output);
    if ((connection->closing == CLOSING_GRACEFULLY || connection->is_output_ending) &&
        !connection->tls_problem && !(SSL_get_shutdown(connection->tls) & SSL_SENT_SHUTDOWN) &&
        SSL_shutdown(connection->tls) < 0)
        ERR_clear_error();
}
