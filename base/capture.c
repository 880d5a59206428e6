#include "base/capture.h"

#include "base/process.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 * 1024
};

static void set_stream(posix_spawn_file_actions_t *actions, int stream, int descriptor) {
    if (descriptor >= 0)
        posix_spawn_file_actions_adddup2(actions, descriptor, stream);
    else
        posix_spawn_file_actions_addopen(actions, stream, "/dev/null", O_RDWR, 0);
}

bool capture_start(struct capture *capture, const char *const *arguments, const char *folder,
                   struct error *error) {
    return capture_start_with(
        capture, arguments,
        &(struct capture_setup){
            .folder = folder, .environment = environ, .input = -1, .output = -1, .errors = -1},
        error);
}

bool capture_start_with(struct capture *capture, const char *const *arguments,
                        const struct capture_setup *setup, struct error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot make a pipe: %m");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    set_stream(&actions, STDIN_FILENO, setup->input);
    set_stream(&actions, STDOUT_FILENO, setup->output >= 0 ? setup->output : theirs);
    set_stream(&actions, STDERR_FILENO, setup->errors);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (setup->folder)
        posix_spawn_file_actions_addchdir_np(&actions, setup->folder);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF |
                                              (setup->takes_real_ids ? POSIX_SPAWN_RESETIDS : 0));

    pid_t pid = -1;
    int problem =
        posix_spawnp(&pid, arguments[0], &actions, &attributes, (char *const *)arguments, setup->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if ((errno = problem))
        return fail(error, "cannot run %s: %m", arguments[0]);
    *capture = (struct capture){.name = arguments[0], .pid = pid, .output = descriptor_take(&ours)};
    return true;
}

/* Reads until the program exits. The pipe may never close, since a daemon that the program starts inherits
 * it. */
static bool read_until_exit(const struct capture *capture, uint64_t limit_ms, size_t size_limit,
                            struct buffer *output, struct error *error) {
    AUTO_CLOSE int process = process_open(capture->pid);
    struct pollfd watched[] = {{capture->output, POLLIN}, {process, POLLIN}};
    uint64_t deadline = clock_now() + limit_ms;
    for (uint64_t now = 0; buffer_length(output) <= size_limit;) {
        if ((now = clock_now()) >= deadline)
            return fail(error, "%s did not finish within %g s", capture->name, (double)limit_ms / SECONDS);
        if (poll(watched, COUNT_OF(watched), (int)(deadline - now)) <= 0)
            continue;
        if (!watched[0].revents)
            return true;
        ssize_t count = read(capture->output, buffer_reserve(output, READ_SIZE), READ_SIZE);
        if (count > 0)
            buffer_commit(output, (size_t)count);
        else
            watched[0].fd = -1;
    }
    return fail(error, "%s printed more than %zu KiB", capture->name, size_limit / 1024);
}

bool capture_finish(struct capture *capture, uint64_t limit_ms, size_t size_limit, struct buffer *output,
                    struct error *error) {
    bool has_exited = read_until_exit(capture, limit_ms, size_limit, output, error);
    if (!has_exited)
        kill(-capture->pid, SIGKILL);
    descriptor_close(&capture->output);
    int status = capture->status = process_wait(capture->pid);
    if (!has_exited || status == 0)
        return has_exited;
    return WIFSIGNALED(status) ? fail(error, "%s was ended by signal %d", capture->name, WTERMSIG(status))
                               : fail(error, "%s exited with status %d", capture->name, WEXITSTATUS(status));
}
