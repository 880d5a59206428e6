#include "proxy/common/audit_file.h"

#include "base/file.h"
#include "base/system.h"
#include "conf/model/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

enum {
    OPEN_TRY_COUNT = 50, /* a reader may have been started just before us */
    OPEN_PAUSE_MS = 10,
    READER_PATIENCE_MS = 2 * SECONDS,
    TURN_RETRY_MICROSECONDS = 100,
};

/* A pipe or terminal is opened anew if we may, since O_NONBLOCK would change it for all who share it. A file
 * is not, so that we keep to the offset that they share. */
static int open_standard_output(struct error *error) {
    struct stat status;
    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fstat(STDOUT_FILENO, &status) < 0) {
        error_set(error, "cannot open the audit log: standard output is not open for writing");
        return -1;
    }
    bool is_file = S_ISREG(status.st_mode);
    int log = is_file ? -1 : open("/proc/self/fd/1", O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (log < 0 && fcntl(STDOUT_FILENO, F_SETFL, flags | (is_file ? O_APPEND : O_NONBLOCK)) == 0)
        log = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (log < 0)
        error_set(error, "cannot open standard output as the audit log: %m");
    return log;
}

int audit_file_open(const char *path, bool may_wait, struct error *error) {
    if (slice_equals(slice_of(path), SLICE(AUDIT_TO_OUTPUT)))
        return open_standard_output(error);
    if (!policy_require_path(path, "audit", error) || !folder_make_parent(path, 0700, error)) {
        error_add_context(error, "cannot open the audit log");
        return -1;
    }
    for (int i = 0; i < (may_wait ? OPEN_TRY_COUNT : 1); i++) {
        int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
        if (log >= 0)
            return log;
        struct stat status;
        if (errno != ENXIO || stat(path, &status) < 0 || !S_ISFIFO(status.st_mode)) {
            error_set(error, "cannot open the audit log %s: %m", path);
            return -1;
        }
        poll(NULL, 0, OPEN_PAUSE_MS);
    }
    error_set(error, "cannot open the audit log %s: it is a pipe that nothing reads", path);
    return -1;
}

/* This uses epoll, since the worker's seccomp filter does not allow poll(). */
static bool await_room(int log) {
    AUTO_CLOSE int watcher = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {EPOLLOUT};
    return epoll_ctl(watcher, EPOLL_CTL_ADD, log, &event) == 0 &&
           TEMP_FAILURE_RETRY(epoll_wait(watcher, &event, 1, READER_PATIENCE_MS)) > 0;
}

/* The kernel keeps an append to a file whole, but not a long write to a stream, so a stream's writers take
 * turns. A record lock keeps out other processes, and ends with its process; this keeps out other threads. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static bool try_turn(int log) {
    if (pthread_mutex_trylock(&turn) != 0)
        return false;
    if (fcntl(log, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 || (errno != EAGAIN && errno != EACCES))
        return true;
    pthread_mutex_unlock(&turn);
    return false;
}

static bool take_turn(const struct audit_file *file) {
    uint64_t deadline = clock_now() + (file->is_failing ? 1 : READER_PATIENCE_MS);
    while (!try_turn(file->descriptor)) {
        if (clock_now() > deadline) {
            errno = EAGAIN;
            return false;
        }
        usleep(TURN_RETRY_MICROSECONDS);
    }
    return true;
}

static void end_turn(int log) {
    int cause = errno;
    fcntl(log, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    pthread_mutex_unlock(&turn);
    errno = cause;
}

/* Whole lines, and for a stream as few as a pipe takes in one piece. Then only a very long line is ever left
 * unfinished, or split by a program that takes no turns. */
static struct slice next_piece(const struct audit_file *file) {
    struct slice rest = slice_skip(buffer_slice(&file->lines), file->begun);
    if (!file->is_stream || rest.length <= PIPE_BUF)
        return rest;
    const char *end = memrchr(rest.data, '\n', PIPE_BUF);
    end = end ? end : memchr(rest.data, '\n', rest.length);
    return slice_first(rest, (size_t)(end + 1 - rest.data));
}

static bool write_lines(struct audit_file *file) {
    while (buffer_length(&file->lines)) {
        struct slice piece = next_piece(file);
        ssize_t count = TEMP_FAILURE_RETRY(write(file->descriptor, piece.data, piece.length));
        if (count <= 0 && (!count || errno != EAGAIN || file->is_failing || !await_room(file->descriptor)))
            return false;
        if (count <= 0)
            continue;
        const char *end = memrchr(piece.data, '\n', (size_t)count);
        if (end)
            buffer_consume(&file->lines, file->begun + (size_t)(end + 1 - piece.data));
        file->begun = end ? (size_t)(piece.data + count - (end + 1)) : file->begun + (size_t)count;
    }
    return true;
}

/* Whoever has begun a line keeps the turn until that line is finished. */
static bool flush_stream(struct audit_file *file) {
    if (!file->begun && !take_turn(file))
        return false;
    bool is_written = write_lines(file);
    if (!file->begun)
        end_turn(file->descriptor);
    return is_written;
}

/* A line that went out in part is written again on a line of its own, since others may have followed it. */
static bool flush_file(struct audit_file *file) {
    if (file->begun && write(file->descriptor, "\n", 1) != 1)
        return false;
    file->begun = 0;
    return write_lines(file);
}

bool audit_file_flush(struct audit_file *file) {
    bool was_failing = file->is_failing;
    file->is_failing = buffer_length(&file->lines) && !(file->is_stream ? flush_stream : flush_file)(file);
    if (!file->is_failing)
        (was_failing ? buffer_free : buffer_clear)(&file->lines);
    return !file->is_failing;
}

/* /dev/null is none, since any user could hold its lock. */
static bool is_stream(int descriptor) {
    struct stat status;
    return descriptor >= 0 && fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode) &&
           !(S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR);
}

void audit_file_use(struct audit_file *file, int descriptor) {
    if (file->is_stream && file->begun)
        end_turn(file->descriptor);
    descriptor_close(&file->descriptor);
    file->descriptor = descriptor;
    file->is_stream = is_stream(descriptor);
    file->begun = 0;
}

void audit_file_close(struct audit_file *file) {
    audit_file_use(file, -1);
    buffer_free(&file->lines);
}

void audit_write_time(struct json_writer *json) {
    static _Thread_local time_t second;
    static _Thread_local char text[sizeof "\"2000-01-01T00:00:00.000Z\""];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != second) {
        struct tm parts;
        second = now.tv_sec;
        strftime(text, sizeof text, "\"%Y-%m-%dT%H:%M:%S.000Z\"", gmtime_r(&now.tv_sec, &parts));
    }
    long milliseconds = now.tv_nsec / 1000000;
    char *digits = text + sizeof text - sizeof "000Z\"";
    digits[0] = (char)('0' + milliseconds / 100);
    digits[1] = (char)('0' + milliseconds / 10 % 10);
    digits[2] = (char)('0' + milliseconds % 10);
    json_write_raw(json, (struct slice){text, sizeof text - 1});
}
