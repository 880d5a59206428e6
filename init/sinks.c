#include "init/sinks.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void drop(struct sinks *sinks, size_t index) {
    close(sinks->pipes[index]);
    memmove(sinks->pipes + index, sinks->pipes + index + 1, (--sinks->count - index) * sizeof *sinks->pipes);
}

void sinks_add(struct sinks *sinks, int pipe) {
    if (sinks->count == SINK_LIMIT)
        drop(sinks, 0);
    sinks->pipes[sinks->count++] = pipe;
}

void sinks_prepare(const struct sinks *sinks, struct pollfd *watched) {
    for (size_t i = 0; i < sinks->count; i++)
        watched[i] = (struct pollfd){sinks->pipes[i], POLLIN};
}

void sinks_handle(struct sinks *sinks, const struct pollfd *watched) {
    static char dropped[16 * 1024];
    for (size_t i = sinks->count; i-- > 0;) {
        ssize_t count = watched[i].revents ? read(sinks->pipes[i], dropped, sizeof dropped) : 1;
        if (count == 0 || (count < 0 && errno != EAGAIN))
            drop(sinks, i);
    }
}
