/* Serves one client on standard input and output, with many commands at once in one sandbox. This is the loop
 * of `netpolicy session` and `netpolicy mcp`; a dialect gives the messages their meaning. */
#pragma once

#include "netpolicy/client/staying.h"
#include "netpolicy/session/call.h"

enum {
    SESSION_LINE_LIMIT = 8 * 1024 * 1024
};

struct session;

/* Each function appends its answers to the session's `output`. */
struct dialect {
    size_t call_limit;
    void (*take_line)(struct session *session, struct slice line);
    void (*refuse_long_line)(struct session *session);
    void (*take_bytes)(struct session *session, struct slice bytes); /* only after `awaited_size` */
    void (*tell_start)(struct session *session);                     /* the sandbox is ready, or has failed */
    void (*tell_progress)(struct session *session,
                          struct call *call); /* its input or output may have moved */
    void (*tell_end)(struct session *session, struct call *call);
    void (*tell_close)(struct session *session, struct slice last_lines);
};

enum sandbox_state {
    SANDBOX_STARTING,
    SANDBOX_READY,
    SANDBOX_FAILED,
};

struct session {
    const struct dialect *dialect;
    void *context; /* the dialect's */
    struct arena arena;

    enum sandbox_state state;
    struct staying *staying; /* if the sandbox is ours */
    const char *sandbox_id;
    const char *description;
    struct error failure; /* why the sandbox did not start */

    struct list calls;
    size_t call_count;
    struct buffer input;
    size_t scanned;        /* so much of the input has no line end */
    bool is_skipping_line; /* it is too long */
    struct buffer output;

    /* The dialect may set these. */
    size_t awaited_size; /* the next so many bytes are not a line, and go to take_bytes() */
    bool is_over;
    bool ends_sandbox;
    int exit_status;
};

/* Call one of these three first. `staying` has been begun. */
void session_join(struct session *session, const char *id_or_name);
void session_await(struct session *session, struct staying *staying, bool is_tied);
void session_fail(struct session *session, const struct error *error);
/* Serves until the input ends, frees the session, and returns our exit status. */
int session_serve(struct session *session);

/* The two steps that session_serve() takes with the client's bytes, which need no descriptors. */
void session_take_input(struct session *session);
void session_close(struct session *session);

/* These take over the call. The first starts it as soon as the sandbox is ready, and the second ends it. */
void session_add(struct session *session, struct call *call);
void session_refuse(struct session *session, struct call *call, const char *reason);
struct call *session_call_of(const struct session *session, struct slice id);
/* After a dialect has fed or cancelled a call: tells of its progress or its end, after which it is freed. */
void session_review(struct session *session, struct call *call);
