#include "netpolicy/session/session.h"

#include "base/file.h"
#include "base/process.h"
#include "init/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 256 * 1024,
    /* With so much unsent, commands have to wait. The client is still heard, since it may be blocked in a
     * write that it must finish before it reads. Only at the second limit does it have to wait too. */
    BACKLOG_FOR_COMMANDS = 256 * 1024,
    BACKLOG_FOR_CLIENT = 64 * 1024 * 1024,
};

enum {
    WATCH_INPUT,
    WATCH_OUTPUT,
    WATCH_START,
    WATCH_CALLS,
};

static struct call *call_of(struct list *link) {
    return CONTAINER_OF(link, struct call, link);
}

static void end_call(struct session *session, struct call *call) {
    call_collect(call);
    session->dialect->tell_end(session, call);
    session->call_count -= list_is_linked(&call->link);
    call_free(call);
}

void session_review(struct session *session, struct call *call) {
    if (call->execution.has_ended)
        end_call(session, call);
    else
        session->dialect->tell_progress(session, call);
}

void session_refuse(struct session *session, struct call *call, const char *reason) {
    execution_fail(&call->execution, EXIT_SETUP_FAILED, reason);
    end_call(session, call);
}

static void start_call(struct session *session, struct call *call) {
    if (session->state == SANDBOX_FAILED) {
        session_refuse(session, call, session->failure.text);
    } else if (session->state == SANDBOX_READY) {
        call_start(call, session->sandbox_id);
        session_review(session, call);
    }
}

void session_add(struct session *session, struct call *call) {
    if (session->call_count == session->dialect->call_limit) {
        session_refuse(session, call,
                       arena_format(&call->arena, "%zu commands are running, which is the most at once",
                                    session->call_count));
        return;
    }
    list_append(&session->calls, &call->link);
    session->call_count++;
    start_call(session, call);
}

struct call *session_call_of(const struct session *session, struct slice id) {
    list_each (link, &session->calls)
        if (slice_equals(call_of(link)->id, id))
            return call_of(link);
    return NULL;
}

static void settle(struct session *session, enum sandbox_state state) {
    session->state = state;
    session->dialect->tell_start(session);
    list_each (link, &session->calls)
        start_call(session, call_of(link));
}

static void become_ready(struct session *session, const char *id, const char *description) {
    session->sandbox_id = arena_format(&session->arena, "%s", id);
    session->description = arena_format(&session->arena, "%s", description);
    settle(session, SANDBOX_READY);
}

void session_fail(struct session *session, const struct error *error) {
    session->failure = *error;
    session->staying = NULL;
    session->exit_status = EXIT_SETUP_FAILED;
    settle(session, SANDBOX_FAILED);
}

void session_join(struct session *session, const char *id_or_name) {
    struct execution visit;
    struct error error;
    if (execution_open(&visit, id_or_name, &error))
        become_ready(session, visit.result.id, visit.description);
    else
        session_fail(session, &error);
    execution_close(&visit);
}

void session_await(struct session *session, struct staying *staying, bool is_tied) {
    session->staying = staying;
    session->ends_sandbox = is_tied;
}

static void follow_start(struct session *session, bool has_news) {
    struct staying *staying = session->staying;
    struct error error;
    if (!has_news)
        log_show(&staying->log);
    else if (staying_await(staying, &error))
        become_ready(session, staying->id, staying->description);
    else
        session_fail(session, &error);
}

static bool take_awaited_bytes(struct session *session) {
    struct slice bytes = slice_first(buffer_slice(&session->input), session->awaited_size);
    if (bytes.length < session->awaited_size)
        return false;
    buffer_consume(&session->input, bytes.length);
    session->awaited_size = 0;
    session->dialect->take_bytes(session, bytes);
    return true;
}

static bool take_line(struct session *session) {
    struct slice input = buffer_slice(&session->input);
    const char *end = memchr(input.data + session->scanned, '\n', input.length - session->scanned);
    struct slice line = slice_first(input, end ? (size_t)(end - input.data) : input.length);
    if (line.length > SESSION_LINE_LIMIT && !session->is_skipping_line) {
        session->is_skipping_line = true;
        session->dialect->refuse_long_line(session);
    }
    if (!end && !session->is_skipping_line) {
        session->scanned = line.length;
        return false;
    }
    session->scanned = 0;
    buffer_consume(&session->input, line.length + (end != NULL));
    if (!session->is_skipping_line && slice_trim(line).length)
        session->dialect->take_line(session, line);
    session->is_skipping_line &= !end;
    return end != NULL;
}

void session_take_input(struct session *session) {
    while (!session->is_over && (session->awaited_size ? take_awaited_bytes(session) : take_line(session)))
        continue;
}

static void receive(struct session *session) {
    ssize_t count = read(STDIN_FILENO, buffer_reserve(&session->input, PIECE_SIZE), PIECE_SIZE);
    if (count <= 0) {
        session->is_over = count == 0 || errno != EAGAIN;
        return;
    }
    buffer_commit(&session->input, (size_t)count);
    session_take_input(session);
    if (!buffer_length(&session->input))
        buffer_clear(&session->input);
}

static void send_output(struct session *session) {
    struct slice unsent = buffer_slice(&session->output);
    ssize_t count = unsent.length ? write(STDOUT_FILENO, unsent.data, unsent.length) : 0;
    session->is_over |= count < 0 && errno != EAGAIN;
    buffer_consume(&session->output, count > 0 ? (size_t)count : 0);
    if (!buffer_length(&session->output))
        buffer_clear(&session->output);
}

static void turn(struct session *session, struct pollfd *watched) {
    size_t backlog = buffer_length(&session->output);
    bool is_starting = session->state == SANDBOX_STARTING;
    watched[WATCH_INPUT] = (struct pollfd){backlog < BACKLOG_FOR_CLIENT ? STDIN_FILENO : -1, POLLIN};
    watched[WATCH_OUTPUT] = (struct pollfd){backlog ? STDOUT_FILENO : -1, POLLOUT};
    watched[WATCH_START] = (struct pollfd){is_starting ? session->staying->news : -1, POLLIN};
    struct pollfd *next = watched + WATCH_CALLS;
    list_each (link, &session->calls) {
        call_prepare(call_of(link), backlog < BACKLOG_FOR_COMMANDS, next);
        next += CALL_POLL_COUNT;
    }
    if (poll(watched, (nfds_t)(next - watched), is_starting ? STAYING_SHOW_EVERY_MS : -1) < 0) {
        if (errno != EINTR) {
            log_line("cannot watch %zu commands: %m", session->call_count);
            session->exit_status = EXIT_SETUP_FAILED;
            session->is_over = true;
        }
        return;
    }
    next = watched + WATCH_CALLS;
    list_each (link, &session->calls) {
        call_handle(call_of(link), next);
        session_review(session, call_of(link));
        next += CALL_POLL_COUNT;
    }
    if (is_starting)
        follow_start(session, watched[WATCH_START].revents);
    if (watched[WATCH_INPUT].revents && !session->is_over)
        receive(session);
    send_output(session);
}

static void end_sandbox(struct session *session, struct buffer *lines) {
    if (session->staying) {
        staying_end(session->staying, lines);
    } else if (session->sandbox_id) {
        registration_vector sandboxes = registry_list(&session->arena, session->sandbox_id);
        vector_each (sandbox, &sandboxes)
            if (strcmp(sandbox->id, session->sandbox_id) == 0)
                staying_kill(sandbox, lines);
    }
}

void session_close(struct session *session) {
    AUTO_BUFFER struct buffer lines = {0};
    list_each (link, &session->calls) {
        execution_fail(&call_of(link)->execution, exit_status_of(SIGKILL),
                       "the session ended while the command ran");
        end_call(session, call_of(link));
    }
    if (session->ends_sandbox || (session->staying && session->state == SANDBOX_STARTING))
        end_sandbox(session, &lines);
    session->dialect->tell_close(session, buffer_slice(&lines));
    buffer_free(&session->input);
    arena_free(&session->arena);
}

int session_serve(struct session *session) {
    AUTO_FREE struct pollfd *watched =
        memory_new((WATCH_CALLS + session->dialect->call_limit * CALL_POLL_COUNT) * sizeof *watched);
    int output_flags = fcntl(STDOUT_FILENO, F_GETFL);
    if (!isatty(STDOUT_FILENO)) /* a terminal is shared with the shell, and a signal would leave it so */
        fcntl(STDOUT_FILENO, F_SETFL, output_flags | O_NONBLOCK);
    signal(SIGPIPE, SIG_IGN);
    process_allow_most_files();
    while (!session->is_over)
        turn(session, watched);
    session_close(session);
    fcntl(STDOUT_FILENO, F_SETFL, output_flags);
    descriptor_write(STDOUT_FILENO, buffer_slice(&session->output)); /* the client may be gone */
    buffer_free(&session->output);
    return session->exit_status;
}
