#include "proxy/common/audit_file.h"

#include "base/file.h"
#include "base/system.h"
#include "conf/model/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    OPEN_TRY_COUNT = 50, /* a reader may have been started just before us */
    OPEN_PAUSE_MS = 10,
    READER_PATIENCE_MS = 2 * SECONDS,
};

int audit_file_open(const char *path, bool may_wait, struct error *error) {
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

size_t audit_file_write(int log, struct slice text, bool was_failing) {
    size_t written = 0;
    while (written < text.length) {
        ssize_t count = TEMP_FAILURE_RETRY(write(log, text.data + written, text.length - written));
        if (count > 0)
            written += (size_t)count;
        else if (!count || errno != EAGAIN || was_failing || !await_room(log))
            break;
    }
    return written;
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
