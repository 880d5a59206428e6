#include "proxy/worker/io/connection.h"

#include "base/address.h"
#include "proxy/worker/io/library_memory.h"
#include "proxy/worker/io/tls_stream.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    READ_SIZE = 128 * 1024,
    INPUT_LIMIT = 96 * 1024, /* above the largest head, which must fit whole */
    CONGESTION_LIMIT = 128 * 1024,
    TIGHT_SIZE = 16 * 1024, /* in place of the read size and the congestion limit */
    SMALL_REMAINDER = 16 * 1024,
    NEW_CONNECTION_SIZE = 2 * 1024, /* with its events and its owner */
    NEW_TLS_SIZE = 10 * 1024,
    USUAL_TLS_SIZE = 96 * 1024,
    STALLED_CLOSE_MS = 10 * MINUTES,
    LINGER_MS = 10 * SECONDS,
    KEEPALIVE_IDLE_SECONDS = 60,
    KEEPALIVE_INTERVAL_SECONDS = 15,
};

static _Thread_local struct list all_connections;

static void destroy(struct connection *connection) {
    list_each (link, &connection->pauses)
        connection_resume_output(CONTAINER_OF(link, struct connection_pause, link));
    event_free(connection->readable);
    event_free(connection->writable);
    if (connection->closing == CLOSING_RESET)
        socket_reset_on_close(connection->socket, true);
    close(connection->socket);
    SSL_free(connection->tls);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    buffer_free(&connection->wire_input);
    buffer_free(&connection->wire_output);
    task_cancel(&connection->process);
    task_cancel(&connection->flush);
    deadline_cancel(&connection->deadline);
    share_leave(&connection->share);
    list_remove(&connection->link);
    free(connection);
}

static void watch(struct event *event, bool *is_watched, bool should_be) {
    if (*is_watched == should_be)
        return;
    *is_watched = should_be;
    if (should_be)
        event_add(event, NULL);
    else
        event_del(event);
}

/* Shrinks a buffer in which only a few bytes wait, so that they do not keep a whole read buffer allocated. */
static void shrink(struct buffer *buffer) {
    if (buffer_length(buffer) > SMALL_REMAINDER ||
        (buffer_length(buffer) && buffer->capacity < READ_SIZE / 2))
        return;
    struct buffer small = {0};
    buffer_append(&small, buffer_slice(buffer));
    buffer_free(buffer);
    *buffer = small;
}

static void account(struct connection *connection) {
    size_t state = (connection->tls_bytes > 0 ? (size_t)connection->tls_bytes : 0) + connection->owner_bytes;
    size_t usual = (connection->tls ? USUAL_TLS_SIZE : 0) + connection->usual_owner_bytes;
    size_t kept = state < usual ? state : usual;
    share_keep(&connection->share, (connection->tls ? NEW_TLS_SIZE : 0) + NEW_CONNECTION_SIZE + kept);
    share_hold(&connection->share, state - kept + connection->input.capacity +
                                       connection->wire_input.capacity + connection->output.capacity +
                                       connection->wire_output.capacity);
}

static void run_tls(struct connection *connection, void (*step)(struct connection *connection)) {
    ssize_t before = library_memory_of_openssl();
    step(connection);
    connection->tls_bytes += library_memory_of_openssl() - before;
}

static void evict(struct share *share) {
    task_schedule_urgent(&CONTAINER_OF(share, struct connection, share)->process);
}

static void drop_everything(struct connection *connection) {
    connection->wire_state = connection->input_state = INPUT_CUT;
    connection->is_write_failed = true;
    buffer_free(&connection->input);
    buffer_free(&connection->wire_input);
    socket_reset_on_close(connection->socket, true);
    connection->is_close_meaningful = false;
    task_cancel(&connection->flush); /* so that it moves to the urgent turn */
    task_schedule_write(&connection->flush);
}

static void process(struct task *task) {
    struct connection *connection = CONTAINER_OF(task, struct connection, process);
    if (connection->share.is_evicted && connection->wire_state != INPUT_CUT)
        drop_everything(connection);
    if (connection->closing) {
        buffer_free(&connection->input);
        buffer_free(&connection->wire_input);
        if (connection->wire_state != INPUT_OPEN)
            task_schedule_write(&connection->flush);
    } else {
        if (connection->tls)
            run_tls(connection, tls_stream_decrypt);
        else
            connection->input_state = connection->wire_state;
        if (buffer_length(&connection->wire_output))
            task_schedule_write(&connection->flush);
        connection->on_ready(connection->owner);
        shrink(&connection->input);
        shrink(&connection->wire_input);
    }
    account(connection);
    size_t waiting = buffer_length(&connection->input) + buffer_length(&connection->wire_input);
    watch(connection->readable, &connection->is_reading,
          connection->wire_state == INPUT_OPEN && waiting < INPUT_LIMIT);
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    struct connection *connection = context;
    struct buffer *wire = connection->tls ? &connection->wire_input : &connection->input;
    size_t size = share_is_tight(&connection->share) ? TIGHT_SIZE : READ_SIZE;
    ssize_t count = recv(socket, buffer_reserve(wire, size), size, 0);
    if (count > 0)
        buffer_commit(wire, (size_t)count);
    else if (count == 0)
        connection->wire_state =
            connection->is_write_failed ? INPUT_CUT : INPUT_ENDED; /* send took the error */
    else if (errno != EAGAIN && errno != EINTR)
        connection->wire_state = INPUT_CUT;
    /* The input is processed at once, so that the next connection in this turn reuses the same warm buffer.
     */
    task_cancel(&connection->process);
    process(&connection->process);
    loop_run_urgent_tasks();
}

static size_t unsent_length(const struct connection *connection) {
    return buffer_length(&connection->output) + buffer_length(&connection->wire_output);
}

static bool has_room(const struct connection *connection) {
    return unsent_length(connection) < (share_is_tight(&connection->share) ? TIGHT_SIZE : CONGESTION_LIMIT);
}

static void send_some(struct connection *connection) {
    struct buffer *wire = connection->tls ? &connection->wire_output : &connection->output;
    struct slice bytes = buffer_slice(wire);
    if (bytes.length && !connection->is_write_failed) {
        ssize_t count = send(connection->socket, bytes.data, bytes.length, MSG_NOSIGNAL);
        if (count >= 0) {
            buffer_consume(wire, (size_t)count);
            connection->bytes_written += (size_t)count;
        } else if (errno != EAGAIN && errno != EINTR) {
            connection->was_closed_before_reset = errno == EPIPE && connection->wire_state != INPUT_CUT;
            connection->is_write_failed = true;
            connection_wake(connection);
        }
    }
    if (connection->is_write_failed) {
        buffer_clear(&connection->output);
        buffer_clear(&connection->wire_output);
    }
    buffer_free_if_empty(&connection->output);
    buffer_free_if_empty(&connection->wire_output);
    account(connection);
    watch(connection->writable, &connection->is_write_blocked, buffer_length(wire) > 0);
}

static void shut_output(struct connection *connection) {
    if (!connection->is_write_shut)
        shutdown(connection->socket, SHUT_WR);
    connection->is_write_shut = true;
}

static void continue_closing(struct connection *connection) {
    if (connection->is_close_meaningful && connection->closing == CLOSING_GRACEFULLY &&
        !connection->is_write_blocked)
        socket_reset_on_close(connection->socket, false);
    if (connection->is_write_blocked && connection->closing != CLOSING_NOW) {
        deadline_set(&connection->deadline, STALLED_CLOSE_MS);
    } else if (connection->closing == CLOSING_NOW || connection->closing == CLOSING_RESET ||
               connection->wire_state != INPUT_OPEN || connection->is_write_failed) {
        destroy(connection);
    } else if (!connection->is_lingering) {
        connection->is_lingering = true;
        shut_output(connection);
        deadline_set(&connection->deadline, LINGER_MS);
    }
}

static void flush(struct task *task) {
    struct connection *connection = CONTAINER_OF(task, struct connection, flush);
    if (list_first(&connection->pauses) && !connection->share.is_evicted) {
        watch(connection->writable, &connection->is_write_blocked, false);
        account(connection);
        return;
    }
    if (connection->closing ==
        CLOSING_NOW) /* a request in it may be on its way again, over another connection */
        buffer_clear(&connection->output);
    if (connection->closing == CLOSING_NOW && !connection->is_handshaking)
        buffer_clear(&connection->wire_output);
    if (connection->tls)
        run_tls(connection, tls_stream_encrypt);
    send_some(connection);
    if (connection->is_output_ending && !connection->is_write_blocked)
        shut_output(connection);
    if (connection->closing) {
        continue_closing(connection);
    } else if (connection->owes_drain_notice && has_room(connection)) {
        connection->owes_drain_notice = false;
        connection_wake(connection);
    }
}

static void on_writable(evutil_socket_t socket, short what, void *context) {
    task_schedule_write(&((struct connection *)context)->flush);
}

static void on_deadline(struct deadline *deadline) {
    struct connection *connection = CONTAINER_OF(deadline, struct connection, deadline);
    if (connection->closing) {
        if (connection->is_write_blocked)
            connection->closing = CLOSING_RESET;
        destroy(connection);
    } else {
        connection->is_timed_out = true;
        connection_wake(connection);
    }
}

/* Probes keep a silent stream alive through NAT, and find a peer that has vanished. */
static void tune_socket(int socket) {
    socket_enable(socket, IPPROTO_TCP, TCP_NODELAY);
    socket_enable(socket, SOL_SOCKET, SO_KEEPALIVE);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
}

struct connection *connection_new(int socket, void (*on_ready)(void *owner), void *owner) {
    struct connection *connection = memory_new(sizeof *connection);
    *connection = (struct connection){.socket = socket,
                                      .on_ready = on_ready,
                                      .owner = owner,
                                      .is_reading = true,
                                      .process.run = process,
                                      .flush.run = flush,
                                      .deadline.expire = on_deadline,
                                      .share.evict = evict};
    tune_socket(socket);
    connection->readable = event_watch(loop_base(), socket, EV_READ, on_readable, connection);
    connection->writable =
        memory_require(event_new(loop_base(), socket, EV_WRITE | EV_PERSIST, on_writable, connection));
    list_append(&all_connections, &connection->link);
    return connection;
}

void connection_charge(struct connection *connection, struct budget *budget) {
    share_leave(&connection->share);
    share_join(&connection->share, budget);
    share_add_sockets(&connection->share, 1);
    account(connection);
}

void connection_charge_owner(struct connection *connection, size_t bytes, size_t usual) {
    connection->owner_bytes = bytes;
    connection->usual_owner_bytes = usual;
    account(connection);
}

void connection_hand_over(struct connection *connection, void (*on_ready)(void *owner), void *owner) {
    connection->on_ready = on_ready;
    connection->owner = owner;
    connection_wake(connection);
}

void connection_start_tls(struct connection *connection, SSL *tls) {
    connection->tls = tls;
    connection->is_handshaking = true;
    connection->input_state = INPUT_OPEN;
    connection->wire_input = connection->input;
    connection->wire_output = connection->output;
    connection->input = connection->output = (struct buffer){0};
    tls_stream_attach(connection);
    connection_wake(connection);
}

bool connection_chose_http2(const struct connection *connection) {
    const unsigned char *name = NULL;
    unsigned length = 0;
    if (connection->tls)
        SSL_get0_alpn_selected(connection->tls, &name, &length);
    return slice_equals((struct slice){(const char *)name, length}, SLICE("h2"));
}

void connection_close(struct connection *connection, enum closing how) {
    connection->closing = how;
    connection_wake(connection); /* to read, and discard, again */
    task_schedule_write(&connection->flush);
}

void connection_make_close_meaningful(struct connection *connection) {
    connection->is_close_meaningful = true;
    socket_reset_on_close(connection->socket, true);
}

void connection_end_output(struct connection *connection) {
    connection->is_output_ending = true;
    task_schedule_write(&connection->flush);
}

void connection_pause_output(struct connection *connection, struct connection_pause *pause) {
    pause->connection = connection;
    list_append(&connection->pauses, &pause->link);
}

void connection_resume_output(struct connection_pause *pause) {
    if (pause->connection)
        task_schedule_write(&pause->connection->flush);
    pause->connection = NULL;
    list_remove(&pause->link);
}

uint16_t connection_peer_port(const struct connection *connection) {
    union socket_address peer = {0};
    if (getpeername(connection->socket, &peer.any, &(socklen_t){sizeof peer}) < 0)
        return 0;
    return endpoint_from_socket(&peer.any).port;
}

enum reason connection_failure(const struct connection *connection, enum reason usual) {
    return connection->share.is_evicted ? REASON_OVER_BUDGET : usual;
}

bool connection_has_peer_finished(const struct connection *connection) {
    return connection->input_state == INPUT_ENDED ||
           (connection->wire_state == INPUT_ENDED && !connection->tls_problem);
}

uint64_t connection_mark(const struct connection *connection) {
    return connection->bytes_written;
}

/* The segment that closes in good order acknowledges all that the peer had by then. A bare reset says
 * nothing: the acknowledgement may only have been delayed. */
bool connection_ended_before(const struct connection *connection, uint64_t mark) {
    if (connection->bytes_written == mark)
        return true;
    int protocol = 0;
    int unacknowledged = 0;
    return (connection_has_peer_finished(connection) || connection->was_closed_before_reset) &&
           getsockopt(connection->socket, SOL_SOCKET, SO_PROTOCOL, &protocol,
                      &(socklen_t){sizeof protocol}) == 0 &&
           protocol == IPPROTO_TCP && ioctl(connection->socket, SIOCOUTQ, &unacknowledged) == 0 &&
           connection->bytes_written - mark <= (uint64_t)unacknowledged;
}

bool connections_have_unsent(void) {
    list_each (link, &all_connections)
        if (unsent_length(CONTAINER_OF(link, struct connection, link)))
            return true;
    return false;
}

void connections_free_all(void) {
    list_each (link, &all_connections)
        destroy(CONTAINER_OF(link, struct connection, link));
    tls_stream_free_method();
}

struct buffer *connection_output(struct connection *connection) {
    task_schedule_write(&connection->flush);
    return &connection->output;
}

bool connection_is_congested(struct connection *connection) {
    bool is_congested = !has_room(connection);
    connection->owes_drain_notice |= is_congested;
    return is_congested;
}

void connection_wake(struct connection *connection) {
    task_schedule(&connection->process);
}

void connection_set_timeout(struct connection *connection, uint64_t milliseconds) {
    connection->is_timed_out = false;
    share_set_idle(&connection->share, milliseconds > 0);
    if (milliseconds)
        deadline_set(&connection->deadline, milliseconds);
    else
        deadline_cancel(&connection->deadline);
}
