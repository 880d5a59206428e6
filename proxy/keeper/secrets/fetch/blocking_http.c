#include "proxy/keeper/secrets/fetch/blocking_http.h"

#include "base/file.h"
#include "base/system.h"
#include "certs/openssl.h"
#include "proxy/common/http/basic.h"
#include "proxy/common/http/connect.h"
#include "proxy/common/http/http1_body.h"
#include "proxy/common/tls_client.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <openssl/err.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 * 1024,
    REPLY_SIZE_LIMIT = 4 * 1024 * 1024,
    HEAD_START_MS = 250, /* before the next address is tried too (RFC 8305, 5) */
};

struct transfer {
    const struct blocking_request *request;
    int socket;
    BIO *chain;
    const SSL *tls; /* the session with the origin, or until then the one with the parent */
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
    const SSL *tls = transfer->tls;
    const char *cause = errno ? strerrordesc_np(errno) : openssl_problem();
    if (errno == EAGAIN)
        cause = "timed out";
    else if (tls && SSL_get_verify_result(tls) != X509_V_OK)
        cause = X509_verify_cert_error_string(SSL_get_verify_result(tls));
    return fail(transfer->error, "%s: %s", operation, cause);
}

/* Starts to connect. Returns the socket, or -1 with the cause in `problem` if that fails at once. */
static int start_attempt(const struct addrinfo *address, int *problem) {
    AUTO_CLOSE int attempt = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (attempt >= 0 &&
        (connect(attempt, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS))
        return descriptor_take(&attempt);
    *problem = errno;
    return -1;
}

/* Returns a blocking socket to the first address that answers, or -1 with errno set. */
static int race_addresses(const struct addrinfo *next, uint64_t deadline) {
    AUTO_ARENA struct arena arena = {0};
    VECTOR(struct pollfd) attempts = {0};
    size_t open_count = 0;
    int winner = -1;
    int problem = 0;
    for (uint64_t now = 0; winner < 0 && (next || open_count) && (now = clock_now()) < deadline;) {
        if (next) {
            int attempt = start_attempt(next, &problem);
            next = next->ai_next;
            if (attempt < 0)
                continue;
            vector_push(&arena, &attempts, ((struct pollfd){attempt, POLLOUT}));
            open_count++;
        }
        uint64_t left = deadline - now;
        if (poll(attempts.items, attempts.count, next || left > HEAD_START_MS ? HEAD_START_MS : (int)left) <=
            0)
            continue;
        vector_each (attempt, &attempts) {
            if (!attempt->revents || winner >= 0)
                continue;
            getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
            winner = problem ? -1 : descriptor_take(&attempt->fd);
            descriptor_close(&attempt->fd);
            open_count--;
        }
    }
    vector_each (attempt, &attempts)
        descriptor_close(&attempt->fd);
    if (winner >= 0)
        fcntl(winner, F_SETFL, 0);
    errno = next || open_count ? EAGAIN : problem;
    return winner;
}

static bool connect_to(struct transfer *transfer, const struct origin *origin) {
    char port[8];
    snprintf(port, sizeof port, "%u", origin->port);
    struct addrinfo *found = NULL;
    int problem =
        getaddrinfo(origin->host.name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return fail(transfer->error, "cannot resolve the name: %s", gai_strerror(problem));
    transfer->socket = race_addresses(found, transfer->request->deadline);
    bool is_connected = transfer->socket >= 0 || explain(transfer, "cannot connect");
    freeaddrinfo(found);
    return is_connected;
}

static bool start_tls(struct transfer *transfer, const struct host *name) {
    SSL *session = memory_require(SSL_new(transfer->request->tls));
    BIO *layer = memory_require(BIO_new(BIO_f_ssl()));
    tls_client_expect_host(session, name);
    BIO_set_ssl(layer, session, BIO_CLOSE);
    transfer->chain = BIO_push(layer, transfer->chain);
    transfer->tls = session;
    limit_to_deadline(transfer);
    return BIO_do_handshake(layer) == 1 || explain(transfer, "TLS failed");
}

static bool send_text(struct transfer *transfer, struct slice text) {
    limit_to_deadline(transfer);
    return BIO_write(transfer->chain, text.data, (int)text.length) == (int)text.length ||
           explain(transfer, "cannot send the request");
}

static bool receive_more(struct transfer *transfer) {
    const SSL *tls = transfer->tls;
    if (transfer->has_ended)
        return fail(transfer->error, "the reply was cut short");
    if (transfer->received > REPLY_SIZE_LIMIT)
        return fail(transfer->error, "the reply is larger than 4 MiB");
    if (clock_now() >= transfer->request->deadline)
        return fail(transfer->error, "cannot read the reply: timed out");
    char *room = buffer_reserve(&transfer->input, READ_SIZE);
    limit_to_deadline(transfer);
    ssize_t count = BIO_read(transfer->chain, room, READ_SIZE);
    if (count < 0 || (count == 0 && tls && SSL_get_error(tls, 0) != SSL_ERROR_ZERO_RETURN))
        return explain(transfer, "cannot read the reply");
    buffer_commit(&transfer->input, (size_t)count);
    transfer->received += (size_t)count;
    transfer->has_ended = count == 0;
    return true;
}

/* Skips interim replies (RFC 9110, 15.2). The head points into the input buffer, so it is valid only until
 * more is received. */
static bool receive_head(struct transfer *transfer, bool has_no_body, struct http1_head *head) {
    do {
        size_t size = 0;
        for (size_t scanned = 0; !(size = http1_measure_head(buffer_slice(&transfer->input), &scanned));)
            if (!receive_more(transfer))
                return false;
        const char *problem =
            http1_parse_reply(slice_first(buffer_slice(&transfer->input), size), has_no_body, head);
        if (problem)
            return fail(transfer->error, "the reply is malformed: %s", problem);
        buffer_consume(&transfer->input, size);
    } while (head->message.status < 200 && head->message.status != 101);
    return true;
}

static bool receive_reply(struct transfer *transfer, bool has_no_body, struct blocking_reply *reply) {
    struct http1_head head = {0};
    if (!receive_head(transfer, has_no_body, &head))
        return false;
    reply->status = head.message.status;
    const struct field *location = fields_find(&head.message.fields, FIELD_LOCATION, NULL);
    buffer_append(&reply->location, location ? location->value : SLICE(""));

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
        buffer_append(&reply->body, step.data);
        http1_body_consume(&body, &transfer->input, step.data.length);
    }
}

static bool open_tunnel(struct transfer *transfer) {
    const struct blocking_request *request = transfer->request;
    const struct parent_settings *parent = request->parent;
    AUTO_BUFFER struct buffer password = {.is_secret = true};
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    AUTO_REPLY struct blocking_reply answer = {0};
    if (parent->credential)
        basic_append(&password, slice_of(parent->credential->auth.user), request->parent_password);
    connect_write_request(&request->url->origin, buffer_slice(&password), &text);
    return (parent->origin.scheme == SCHEME_HTTP || start_tls(transfer, &parent->origin.host)) &&
           send_text(transfer, buffer_slice(&text)) && receive_reply(transfer, true, &answer) &&
           (answer.status / 100 == 2 || fail(transfer->error, "it answered %u", answer.status));
}

static bool open_connection(struct transfer *transfer) {
    const struct blocking_request *request = transfer->request;
    const struct origin *origin = &request->url->origin;
    bool is_open = connect_to(transfer, request->parent ? &request->parent->origin : origin);
    transfer->chain = memory_require(BIO_new_socket(transfer->socket, BIO_NOCLOSE));
    if (request->parent && !(is_open && open_tunnel(transfer)))
        return fail_within(transfer->error, "the parent proxy");
    return is_open && (origin->scheme == SCHEME_HTTP ||
                       start_tls(transfer, request->server_name ? request->server_name : &origin->host));
}

bool blocking_http(const struct blocking_request *request, struct blocking_reply *reply,
                   struct error *error) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    buffer_append_format(&text, "%s %.*s%.*s HTTP/1.1\r\nHost: ", request->method,
                         SLICE_ARGS(request->url->path), SLICE_ARGS(request->url->query));
    origin_append_authority(&request->url->origin, &text);
    buffer_append_format(&text,
                         "\r\nUser-Agent: credproxy/" CREDPROXY_VERSION "\r\nConnection: close\r\n%.*s",
                         SLICE_ARGS(request->headers));
    if (strcmp(request->method, "GET") != 0)
        buffer_append_format(&text, "Content-Length: %zu\r\n", request->body.length);
    buffer_append(&text, SLICE("\r\n"));
    buffer_append(&text, request->body);

    struct transfer transfer = {.request = request, .socket = -1, .input.is_secret = true, .error = error};
    *reply = (struct blocking_reply){.body.is_secret = true};
    bool is_done = open_connection(&transfer) && send_text(&transfer, buffer_slice(&text)) &&
                   receive_reply(&transfer, false, reply);
    reply->is_untrusted = transfer.tls && SSL_get_verify_result(transfer.tls) != X509_V_OK;
    BIO_free_all(transfer.chain);
    ERR_clear_error();
    descriptor_close(&transfer.socket);
    buffer_free(&transfer.input);
    return is_done;
}

void blocking_reply_free(struct blocking_reply *reply) {
    buffer_free(&reply->location);
    buffer_free(&reply->body);
}
