#include "netpolicy/client/staying.h"

#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "init/protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    END_TIMEOUT_MS = 3 * SECONDS
};

/* It keeps none of the caller's descriptors, or `$(netpolicy start)` would wait for the sandbox's end. Until
 * the sandbox is ready, it ends with the caller. */
static bool leave_caller(const struct stay *stay, pid_t caller, struct error *error) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != caller ||
        dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        dup2(stay->log.file, STDERR_FILENO) < 0)
        return fail(error, "cannot start a launcher in the background: %m");
    descriptor_close(&nothing);
    process_close_all_but((int[]){stay->starter, stay->log.file}, 2);
    return true;
}

_Noreturn static void become_launcher(struct launch *launch, struct stay *stay, pid_t caller,
                                      staying_launch *run, void *context) {
    static char *command[] = {STAY_COMMAND, NULL};
    struct result result = {0};
    struct error error;
    random_hex(result.id, sizeof result.id - 1);
    launch->command = command;
    launch->captures_output = false;
    launch->stay = stay;
    if (leave_caller(stay, caller, &error) && run(context, &result, &error)) {
        result_print(&result, false, !launch->control);
        if (!stay->log.is_taken && getppid() != (stay->is_tied ? caller : 0))
            log_leave(&stay->log, result.id, launch->name);
        _exit(EXIT_SUCCESS);
    }
    notices_print(&result.notices);
    control_tell_failure(stay->starter, &error);
    _exit(EXIT_SETUP_FAILED);
}

bool staying_await(struct staying *staying, struct error *error) {
    AUTO_CLOSE int launcher = descriptor_take(&staying->news);
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer lines = {0};
    struct control_message ready;
    while (poll(&(struct pollfd){launcher, POLLIN}, 1, STAYING_SHOW_EVERY_MS) <= 0)
        log_show(&staying->log);
    uint64_t written = UINT64_MAX;
    bool is_ready = control_hear(launcher, "the launcher", &storage, &ready, error) &&
                    slice_to_string(ready.fields[0], staying->id, sizeof staying->id) &&
                    slice_to_number(ready.fields[2], UINT64_MAX, &written);
    if (is_ready)
        staying->description = arena_copy(staying->arena, ready.fields[1].data, ready.fields[1].length);
    else
        process_wait(staying->launcher);
    if (written > staying->log.shown)
        log_take(&staying->log, written - staying->log.shown, &lines);
    descriptor_write(STDERR_FILENO, buffer_slice(&lines));
    return is_ready;
}

bool staying_begin(struct staying *staying, struct launch *launch, bool is_tied, staying_launch *run,
                   void *context, struct error *error) {
    int pair[2];
    pid_t caller = getpid();
    *staying = (struct staying){.arena = launch->arena, .news = -1};
    signal(SIGCHLD, SIG_DFL);
    if (!log_open(&staying->log, error) || !control_pair(pair, error))
        return false;
    AUTO_CLOSE int launcher = pair[0];
    staying->launcher = fork();
    if (staying->launcher == 0)
        become_launcher(launch, &(struct stay){.starter = pair[1], .is_tied = is_tied, .log = staying->log},
                        caller, run, context);
    close(pair[1]);
    if (staying->launcher < 0)
        return fail(error, "cannot start a launcher: %m");
    staying->news = descriptor_take(&launcher);
    return true;
}

void staying_end(struct staying *staying, struct buffer *lines) {
    AUTO_CLOSE int door = door_knock(staying->id);
    descriptor_close(&staying->news);
    log_take_over(door, &staying->log);
    kill(staying->launcher, SIGNAL_TO_KILL);
    process_wait(staying->launcher);
    log_take(&staying->log, SIZE_MAX, lines);
    descriptor_close(&staying->log.file);
}

/* Asks the launcher to end its sandbox. A launcher that does not respond is killed, and the sandbox dies with
 * it. */
static bool end_sandbox(const struct registration *sandbox) {
    pid_t pid = 0;
    AUTO_CLOSE int connection = registry_connect(sandbox, &pid);
    AUTO_CLOSE int launcher = connection >= 0 && pid > 0 ? process_open(pid) : -1;
    if (!process_signal(launcher, SIGNAL_TO_KILL))
        return false;
    process_signal(launcher, SIGCONT);
    return process_await_end(launcher, END_TIMEOUT_MS) ||
           (process_signal(launcher, SIGKILL) && process_await_end(launcher, END_TIMEOUT_MS));
}

bool staying_kill(const struct registration *sandbox, struct buffer *lines) {
    struct log log = {.file = -1};
    AUTO_CLOSE int door = door_knock(sandbox->id);
    log_take_over(door, &log);
    bool has_ended = end_sandbox(sandbox);
    log_take(&log, SIZE_MAX, lines);
    descriptor_close(&log.file);
    return has_ended;
}

bool staying_explain_absence(const char *id_or_name, struct error *error) {
    log_show_left(id_or_name);
    cgroup_remove_abandoned(SIZE_MAX);
    return fail(
        error,
        "you have no running sandbox with the name or id '%s'; it may have been idle for too long, or "
        "been killed; see `netpolicy list`, or for a container use its engine's commands",
        id_or_name);
}
