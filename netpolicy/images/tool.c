#include "netpolicy/images/tool.h"

#include "base/control.h"
#include "base/file.h"
#include "base/system.h"
#include "base/system_calls.h"
#include "conf/model/locations.h"
#include "netpolicy/images/room.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 * 1024,
    OUTPUT_LIMIT = 4 << 20,
    KEPT_ERRORS_SIZE = 16 * 1024,
    COUNT_INTERVAL_MS = 50,
    STALL_LIMIT_MS = 5 * MINUTES,
};

struct run {
    const struct tool *tool;
    const char *name;
    const char *program;
    bool is_started_by_root;
    pid_t pid;
    int listener;
    int output;
    int errors;
    struct buffer last_errors;
    struct room room;
    uint64_t counted_at;
    uint64_t grown_at;
};

static char *find_program(const char *name, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *path = strcmp(name, TOOL_OURSELVES) == 0
                           ? "/proc/self/exe"
                           : program_find(&arena, name, location_trusted_path(&arena));
    char *canonical = path ? realpath(path, NULL) : NULL;
    if (!canonical)
        error_set(error, "%s is not on PATH; install the package of that name", name);
    return canonical;
}

bool tool_require(const char *name, struct error *error) {
    AUTO_FREE char *program = find_program(name, error);
    return program != NULL;
}

static bool set_streams(const struct tool *tool, int output, int errors, struct error *error) {
    int input = tool->input ? *tool->input : open("/dev/null", O_RDONLY | O_CLOEXEC);
    return (dup2(tool->jail || tool->output ? output : STDERR_FILENO, STDOUT_FILENO) >= 0 &&
            dup2(input, STDIN_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
            close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0) ||
           fail(error, "cannot set the streams: %m");
}

/* The last message also proves that the caller was alive when the signal for its death was set. */
static bool prepare(const struct run *run, int caller, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    const struct jail *jail = run->tool->jail;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
    if (!control_hear(caller, "netpolicy", &storage, &message, error) ||
        (jail && !jail_enter(jail, run->program, run->is_started_by_root, error)))
        return false;
    if (jail)
        setsid(); /* which takes the terminal away */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    message = (struct control_message){CONTROL_DONE, .descriptor_count = jail ? 1 : 0};
    if (jail && (message.descriptors[0] = system_calls_listen(FILTER_METER)) < 0)
        return fail(error, "cannot meter what it writes: %m");
    return control_tell(caller, "netpolicy", &message, error);
}

_Noreturn static void become_tool(const struct run *run, int caller, int output, int errors) {
    struct error error;
    if (!set_streams(run->tool, output, errors, &error) || !prepare(run, caller, &error)) {
        control_tell_failure(caller, &error);
        _exit(EXIT_FAILURE);
    }
    execve(run->program, (char *const *)run->tool->arguments, run->tool->jail ? (char *[]){NULL} : environ);
    log_line("cannot run %s: %m", run->program);
    _exit(EXIT_FAILURE);
}

static bool open_pipe(int *reading, int *writing, struct error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot make a pipe: %m");
    *reading = ends[0];
    *writing = ends[1];
    return true;
}

static bool start(struct run *run, struct error *error) {
    const struct jail *jail = run->tool->jail;
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int errors = -1;
    int pair[2];
    if (!open_pipe(&run->output, &output, error) || !open_pipe(&run->errors, &errors, error) ||
        !control_pair(pair, error))
        return false;
    AUTO_CLOSE int child = pair[0];
    run->pid = namespaces_fork(jail ? JAIL_NAMESPACES : 0, -1, error);
    if (run->pid == 0) {
        close(child);
        become_tool(run, pair[1], output, errors);
    }
    close(pair[1]);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message ready;
    if (run->pid < 0 || (jail && !namespaces_map(run->pid, jail->pairs, jail->pair_count, error)) ||
        !control_tell(child, run->name, &(struct control_message){CONTROL_DONE}, error) ||
        !control_hear(child, run->name, &storage, &ready, error)) {
        namespaces_explain(error);
        return fail_within(error, "cannot start %s", run->name);
    }
    if (ready.descriptor_count) {
        run->listener = ready.descriptors[0];
        system_calls_prepare_listener(run->listener);
    }
    return true;
}

static void read_stream(struct pollfd *stream, struct buffer *text) {
    ssize_t count = read(stream->fd, buffer_reserve(text, READ_SIZE), READ_SIZE);
    if (count > 0)
        buffer_commit(text, (size_t)count);
    else
        stream->fd = -1;
}

/* A tool outside the jail is not metered, since the filter would stay on any agent that a login helper
 * starts. It only copies what it receives, so it is enough to look at its folder often. */
static bool watch_folder(struct run *run, struct error *error) {
    uint64_t now = clock_now();
    uint64_t before = run->room.bytes;
    if (now < run->counted_at + COUNT_INTERVAL_MS)
        return true;
    if (run->tool->folder)
        room_count(&run->room, AT_FDCWD, run->tool->folder);
    run->counted_at = now;
    if (run->room.bytes != before)
        run->grown_at = now;
    if (now > run->grown_at + STALL_LIMIT_MS)
        return fail(error, "%s got nothing for %d minutes", run->name, STALL_LIMIT_MS / MINUTES);
    return room_check(&run->room, error);
}

static bool supervise(struct run *run, struct error *error) {
    AUTO_CLOSE int process = process_open(run->pid);
    AUTO_BUFFER struct buffer unwanted = {0};
    struct buffer *output = run->tool->output ? run->tool->output : &unwanted;
    struct pollfd watched[] = {
        {run->output, POLLIN}, {run->errors, POLLIN}, {run->listener, POLLIN}, {process, POLLIN}};
    if (process < 0)
        return fail(error, "cannot watch %s: %m", run->name);
    for (bool has_ended = false; !has_ended;) {
        poll(watched, COUNT_OF(watched), COUNT_INTERVAL_MS);
        has_ended = watched[3].revents && !watched[0].revents && !watched[1].revents;
        if (watched[0].revents)
            read_stream(&watched[0], output);
        if (watched[1].revents)
            read_stream(&watched[1], &run->last_errors);
        if (buffer_length(&run->last_errors) > KEPT_ERRORS_SIZE)
            buffer_consume(&run->last_errors, buffer_length(&run->last_errors) - KEPT_ERRORS_SIZE);
        if (buffer_length(output) > OUTPUT_LIMIT)
            return fail(error, "%s printed more than %d MiB", run->name, OUTPUT_LIMIT >> 20);
        if (has_ended)
            run->counted_at = 0;
        if (run->tool->jail
                ? watched[2].revents & POLLIN && !room_meter_call(&run->room, run->listener, error)
                : !watch_folder(run, error))
            return false;
    }
    return true;
}

/* The cause is in the last line, without what each tool's logger puts around it. */
static struct slice find_cause(struct slice errors) {
    static const struct slice marks[] = {SLICE_INIT(" msg=\""), SLICE_INIT("⨯ "), SLICE_INIT("netpolicy: ")};
    struct slice line = {0};
    for (errors = slice_trim(errors); errors.length;)
        line = slice_take_until(&errors, '\n');
    for (const struct slice *mark = marks; line.length && mark < marks + COUNT_OF(marks); mark++) {
        const char *found = memmem(line.data, line.length, mark->data, mark->length);
        if (found) {
            line = slice_skip(line, (size_t)(found - line.data) + mark->length);
            line.length -= mark == marks && slice_ends_with(line, SLICE("\""));
            break;
        }
    }
    return line;
}

static bool explain(const struct run *run, int status, struct error *error) {
    struct slice cause = find_cause(buffer_slice(&run->last_errors));
    if (WIFSIGNALED(status))
        return fail(error, "%s was ended by signal %d", run->name, WTERMSIG(status));
    if (!cause.length)
        return fail(error, "%s exited with status %d", run->name, WEXITSTATUS(status));
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < cause.length; i++)
        if (cause.data[i] != '\\' || i + 1 == cause.length || cause.data[i + 1] != '"')
            buffer_append_byte(&text, cause.data[i]);
    return strcmp(run->name, TOOL_OURSELVES) == 0
               ? fail(error, "%s", buffer_string(&text))
               : fail(error, "%s says: %s", run->name, buffer_string(&text));
}

bool tool_run(const struct tool *tool, struct error *error) {
    AUTO_FREE char *program = find_program(tool->arguments[0], error);
    struct run run = {.tool = tool,
                      .name = tool->arguments[0],
                      .program = program,
                      .is_started_by_root = privilege_is_root(),
                      .listener = -1,
                      .output = -1,
                      .errors = -1,
                      .grown_at = clock_now()};
    bool is_well = program && (!tool->folder || room_measure(tool->folder, &run.room, error)) &&
                   start(&run, error) && supervise(&run, error);
    if (run.pid > 0) {
        if (!is_well)
            kill(run.pid, SIGKILL);
        int status = process_wait(run.pid);
        is_well = is_well && (status == 0 || explain(&run, status, error));
    }
    if (tool->written)
        *tool->written = run.room.bytes;
    descriptor_close(&run.listener);
    descriptor_close(&run.output);
    descriptor_close(&run.errors);
    buffer_free(&run.last_errors);
    return is_well;
}
