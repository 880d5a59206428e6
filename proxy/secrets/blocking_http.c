#include "proxy/secrets/blocking_http.h"

#include "base/file.h"
#include "base/system.h"
#include "certs/openssl.h"
#include "proxy/http/http1_body.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 * 1024,
    REPLY_SIZE_LIMIT = 4 * 1024 * 1024,
};

struct transfer {
    const struct blocking_request *request;
    int socket;
    struct buffer input;
    size_t received;
    bool has_ended;
    struct error *error;
};

static void limit_to_deadline(const struct transfer *transfer) {
    uint64_t now = clock_now();
    uint64_t left = transfer->request->deadline > now ? transfer->request->deadline - now : 1;
    struct timeval limit = {(time_t)(left / 1000), (suseconds_t)(left % 1000 * 1000)};
    setsockopt(transfer->socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(transfer->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    errno = 0;
}

static bool explain(const struct transfer *transfer, const char *operation) {
    const SSL *tls = transfer->request->tls;
    const char *cause = errno ? strerrordesc_np(errno) : openssl_problem();
    if (errno == EAGAIN || errno == EINPROGRESS)
        cause = "timed out";
    else if (tls && SSL_get_verify_result(tls) != X509_V_OK)
        cause = X509_verify_cert_error_string(SSL_get_verify_result(tls));
    return fail(transfer->error, "%s: %s", operation, cause);
}

static bool connect_to_origin(struct transfer *transfer) {
    const struct origin *origin = transfer->request->origin;
    char port[8];
    snprintf(port, sizeof port, "%u", origin->port);
    struct addrinfo *found = NULL;
    int problem =
        getaddrinfo(origin->host.name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return fail(transfer->error, "cannot resolve the name: %s", gai_strerror(problem));
    bool is_connected = false;
    for (const struct addrinfo *address = found; address && !is_connected; address = address->ai_next) {
        descriptor_close(&transfer->socket);
        transfer->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        limit_to_deadline(transfer);
        is_connected = connect(transfer->socket, address->ai_addr, address->ai_addrlen) == 0 ||
                       explain(transfer, "cannot connect");
    }
    freeaddrinfo(found);
    return is_connected;
}

static bool send_request(struct transfer *transfer) {
    SSL *tls = transfer->request->tls;
    struct slice text = transfer->request->text;
    limit_to_deadline(transfer);
    if (tls && (!SSL_set_fd(tls, transfer->socket) || SSL_connect(tls) != 1))
        return explain(transfer, "TLS failed");
    return (tls ? SSL_write(tls, text.data, (int)text.length) > 0
                : descriptor_write(transfer->socket, text)) ||
           explain(transfer, "cannot send the request");
}

static bool receive_more(struct transfer *transfer) {
    SSL *tls = transfer->request->tls;
    if (transfer->has_ended)
        return fail(transfer->error, "the reply was cut short");
    if (transfer->received > REPLY_SIZE_LIMIT)
        return fail(transfer->error, "the reply is larger than 4 MiB");
    if (clock_now() >= transfer->request->deadline)
        return fail(transfer->error, "cannot read the reply: timed out");
    char *room = buffer_reserve(&transfer->input, READ_SIZE);
    limit_to_deadline(transfer);
    ssize_t count = tls ? SSL_read(tls, room, READ_SIZE) : read(transfer->socket, room, READ_SIZE);
    if (count < 0 || (count == 0 && tls && SSL_get_error(tls, 0) != SSL_ERROR_ZERO_RETURN))
        return explain(transfer, "cannot read the reply");
    buffer_commit(&transfer->input, (size_t)count);
    transfer->received += (size_t)count;
    transfer->has_ended = count == 0;
    return true;
}

static bool receive_reply(struct transfer *transfer, unsigned *status, struct buffer *content) {
    size_t size = 0;
    for (size_t scanned = 0; !(size = http1_measure_head(buffer_slice(&transfer->input), &scanned));)
        if (!receive_more(transfer))
            return false;
    struct http1_head head;
    const char *problem = http1_parse_reply(slice_first(buffer_slice(&transfer->input), size), false, &head);
    if (problem)
        return fail(transfer->error, "the reply is malformed: %s", problem);
    *status = head.message.status;
    buffer_consume(&transfer->input, size);

    struct http1_body body;
    http1_body_start(&body, &head);
    while (true) {
        struct body_step step = http1_body_next(&body, &transfer->input, transfer->has_ended, &head);
        if (step.kind == STEP_END)
            return true;
        if (step.kind == STEP_MALFORMED)
            return fail(transfer->error, "the reply is malformed: %s", step.problem);
        if (step.kind == STEP_WAIT && !receive_more(transfer))
            return false;
        buffer_append(content, step.data);
        http1_body_consume(&body, &transfer->input, step.data.length);
    }
}

bool blocking_http(const struct blocking_request *request, unsigned *status, struct buffer *body,
                   struct error *error) {
    struct transfer transfer = {.request = request, .socket = -1, .input.is_secret = true, .error = error};
    bool is_done =
        connect_to_origin(&transfer) && send_request(&transfer) && receive_reply(&transfer, status, body);
    descriptor_close(&transfer.socket);
    buffer_free(&transfer.input);
    return is_done;
}
