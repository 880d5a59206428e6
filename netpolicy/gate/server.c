#include "netpolicy/gate/server.h"

#include "netpolicy/gate/handle_requests.h"
#include "netpolicy/gate/path_requests.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum {
    LINGER_NS = 100 * 1000
};

/* Git updates a pack's time whenever it would write an object that is in it. That must not empty the kernel's
 * cache. */
static void on_init(void *context, struct fuse_conn_info *connection) {
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* After an answer this spins briefly before it sleeps. Git's requests come in bursts, and waking up for each
 * takes longer than answering it. */
static bool serve(int device, int sandbox, struct error *error) {
    struct fuse_buf request = {0};
    struct pollfd watched[] = {{device, POLLIN}, {sandbox, POLLIN}};
    int outcome = 0;
    for (int64_t answered = 0; !watched[1].revents;) {
        outcome = fuse_session_receive_buf(kernel.session, &request);
        if (outcome > 0) {
            fuse_session_process_buf(kernel.session, &request);
            answered = nanoseconds();
        } else if (outcome != -EAGAIN && outcome != -EINTR) {
            break;
        } else if (nanoseconds() - answered < LINGER_NS) {
            sched_yield();
        } else {
            poll(watched, COUNT_OF(watched), range_locks_retry());
        }
    }
    free(request.mem);
    errno = -outcome;
    return !outcome || watched[1].revents || errno == ECONNABORTED ||
           fail(error, "cannot read from FUSE: %m");
}

bool server_run(struct gate *gate, int device, int sandbox, struct error *error) {
    AUTO_FREE char *mounted = memory_format("/dev/fd/%d", device);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, ((char *[]){"netpolicy", NULL}));
    struct fuse_lowlevel_ops operations = {.init = on_init};
    path_requests_add(&operations);
    handle_requests_add(&operations);
    kernel.nodes.gate = gate;
    kernel.session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    fuse_opt_free_args(&arguments);
    if (!kernel.session || fuse_session_mount(kernel.session, mounted) != 0 ||
        fcntl(device, F_SETFL, O_NONBLOCK) < 0)
        return fail(error, "cannot start FUSE");
    bool has_served = serve(device, sandbox, error);
    fuse_session_destroy(kernel.session);
    handle_requests_close_all();
    nodes_free(&kernel.nodes);
    return has_served;
}
