#include "init/sinks.h"

#include "base/error.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 32,
    EVENT_BATCH = 16,
};

void sinks_add(struct sinks *sinks, int reading_end) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (sinks->watcher < 0)
        sinks->watcher = epoll_create1(EPOLL_CLOEXEC);
    if (sinks->count + SPARE_DESCRIPTORS < files.rlim_cur &&
        epoll_ctl(sinks->watcher, EPOLL_CTL_ADD, reading_end,
                  &(struct epoll_event){EPOLLIN, {.fd = reading_end}}) == 0) {
        sinks->count++;
        return;
    }
    close(reading_end);
    log_line("too many processes in the background have kept their output open, so the last one's writes "
             "will fail; "
             "redirect such output to a file");
}

void sinks_handle(struct sinks *sinks) {
    static char dropped[16 * 1024];
    struct epoll_event events[EVENT_BATCH];
    for (int i = epoll_wait(sinks->watcher, events, EVENT_BATCH, 0); i-- > 0;) {
        int sink = events[i].data.fd;
        ssize_t count = read(sink, dropped, sizeof dropped);
        if (count > 0 || (count < 0 && errno == EAGAIN))
            continue;
        epoll_ctl(sinks->watcher, EPOLL_CTL_DEL, sink, NULL); /* the visitor may still have a copy */
        close(sink);
        sinks->count--;
    }
}
