/* A TCP connection, with or without TLS, as two queues of plain bytes.
 *
 * The owner's `on_ready` runs when anything may have changed. It consumes `input`, appends to
 * connection_output(), and reads the public fields. Reading stops while much input is unconsumed, and
 * buffers exist only while they hold bytes. */
#pragma once

#include "base/buffer.h"
#include "conf/model/reason.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/io/budget.h"

#include <openssl/ssl.h>

enum input_state {
    INPUT_OPEN,
    INPUT_ENDED, /* in good order: a FIN, or with TLS a close_notify */
    INPUT_CUT,
};

enum closing {
    CLOSING_NOT,
    CLOSING_GRACEFULLY, /* send the rest, then wait for the peer to stop, lest a reset destroy it */
    CLOSING_CUT,        /* send the rest, with no close_notify */
    CLOSING_RESET,      /* send the rest, then a reset */
    CLOSING_NOW,
};

struct connection {
    struct buffer input;
    enum input_state input_state;
    bool is_write_failed;
    bool is_timed_out;
    bool is_handshaking;
    const char *tls_problem; /* static; set when TLS itself failed */
    SSL *tls;
    void (*on_ready)(void *owner);
    void *owner;

    /* Private. */
    int socket;
    enum closing closing;
    bool is_reading;
    bool is_write_blocked;
    bool is_write_shut;
    bool is_output_ending;
    bool is_lingering;
    bool was_closed_before_reset;
    uint64_t bytes_written;
    bool is_close_meaningful;
    bool owes_drain_notice;
    enum input_state wire_state;
    struct buffer output;
    struct buffer wire_input; /* with TLS, what is on the socket */
    struct buffer wire_output;
    struct event *readable;
    struct event *writable;
    struct task process;
    struct task flush;
    struct deadline deadline;
    ssize_t tls_bytes;
    size_t owner_bytes;
    size_t usual_owner_bytes;
    struct share share;
    struct list pauses;
    struct list link;
};

struct connection_pause {
    struct list link;
    struct connection *connection; /* NULL once that is gone */
};

/* Takes a connected socket that does not block. */
struct connection *connection_new(int socket, void (*on_ready)(void *owner), void *owner);
/* From now on its socket and its buffers count there. If it is evicted, it reads as cut. */
void connection_charge(struct connection *connection, struct budget *budget);
/* Charges the owner's memory for this connection to the same budget. What exceeds `usual` counts as bytes
 * that wait. */
void connection_charge_owner(struct connection *connection, size_t bytes, size_t usual);

/* Hands it to a new owner, who is woken. */
void connection_hand_over(struct connection *connection, void (*on_ready)(void *owner), void *owner);
/* Takes the session. Unconsumed input is the start of the handshake; unsent output goes first, as it is. */
void connection_start_tls(struct connection *connection, SSL *tls);
bool connection_chose_http2(const struct connection *connection); /* by ALPN */
/* The owner is not called again, and must forget the connection. */
void connection_close(struct connection *connection, enum closing how);
/* For a message that ends where the connection does: from now on any end but a completed graceful close,
 * even the death of this process, reaches the peer as a reset. */
void connection_make_close_meaningful(struct connection *connection);
/* Sends the rest, then close_notify and a FIN. Reading goes on. */
void connection_end_output(struct connection *connection);
/* Nothing reaches the peer, not even a close, until each pause is resumed or the connection is evicted. */
void connection_pause_output(struct connection *connection, struct connection_pause *pause);
void connection_resume_output(struct connection_pause *pause);      /* does nothing with a zeroed one */
uint16_t connection_peer_port(const struct connection *connection); /* 0 if the peer has gone */
bool connections_have_unsent(void);
void connections_free_all(void);

/* Why it was cut: `usual`, unless we evicted it. */
enum reason connection_failure(const struct connection *connection, enum reason usual);
/* Whether the peer has stopped sending of its own will, even if without close_notify. */
bool connection_has_peer_finished(const struct connection *connection);
/* A place in the output, before anything that is not yet with the kernel. */
uint64_t connection_mark(const struct connection *connection);
/* Of a connection that has ended: whether it is certain that the peer closed before it got a byte past the
 * mark. */
bool connection_ended_before(const struct connection *connection, uint64_t mark);

/* Whatever is appended goes out at the end of the turn. */
struct buffer *connection_output(struct connection *connection);
/* If this is true, the owner is woken when it no longer is. */
bool connection_is_congested(struct connection *connection);
void connection_wake(struct connection *connection);
/* Replaces any earlier time limit. 0 sets none, as while it carries a request. */
void connection_set_timeout(struct connection *connection, uint64_t milliseconds);
