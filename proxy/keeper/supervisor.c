#include "proxy/keeper/supervisor.h"

#include "base/file.h"
#include "base/process.h"
#include "certs/bundle.h"
#include "proxy/common/event/channel.h"
#include "proxy/common/event/loop.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/reservations.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/stopping.h"
#include "proxy/keeper/worker_requests.h"
#include "proxy/keeper/worker_setup.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RESTART_DELAY_MS = 100,
    RETRY_DELAY_MS = 1 * SECONDS,
    STOP_PATIENCE_MS = 5 * SECONDS,
    DEFAULT_LOOP_LIMIT = 8,
};

struct worker_loop {
    struct keeper *keeper;
    struct channel *channel;
    uint64_t synced;
    bool is_drained;
};

struct supervisor {
    pid_t worker; /* 0 while there is none */
    bool is_dormant;
    bool has_been_ready;
    uint64_t serial;
    struct event *restart;
    struct event *dormant_sync;
    unsigned loop_count;
    struct worker_loop loops[WORKER_LIMIT];
};

void supervisor_broadcast(void *keeper, const struct control_message *message) {
    const struct supervisor *supervisor = ((struct keeper *)keeper)->supervisor;
    for (unsigned i = 0; supervisor && i < supervisor->loop_count; i++)
        if (supervisor->loops[i].channel)
            channel_send(supervisor->loops[i].channel, message);
}

bool supervisor_drain(struct keeper *keeper, uint64_t linger_ms) {
    struct control_number linger;
    supervisor_broadcast(
        keeper, &(struct control_message){CONTROL_DRAIN, {control_format_number(&linger, linger_ms)}});
    event_del(keeper->supervisor->restart);
    return keeper->supervisor->worker > 0;
}

bool supervisor_has_served(const struct keeper *keeper) {
    return keeper->supervisor->has_been_ready;
}

static void on_drained(struct worker_loop *loop) {
    const struct supervisor *supervisor = loop->keeper->supervisor;
    bool are_all = loop->is_drained = loop->keeper->is_draining;
    for (unsigned i = 0; i < supervisor->loop_count; i++)
        are_all &= supervisor->loops[i].is_drained;
    loop->keeper->is_drained = are_all;
    stopping_advance(loop->keeper);
}

uint64_t supervisor_sync(struct keeper *keeper) {
    struct control_number serial;
    supervisor_broadcast(
        keeper, &(struct control_message){CONTROL_SYNC,
                                          {control_format_number(&serial, ++keeper->supervisor->serial)}});
    if (keeper->supervisor->is_dormant)
        event_active(keeper->supervisor->dormant_sync, 0, 0);
    return keeper->supervisor->serial;
}

static void on_synced(struct worker_loop *loop, struct slice serial) {
    struct keeper *keeper = loop->keeper;
    struct supervisor *supervisor = keeper->supervisor;
    if (!slice_to_number(serial, supervisor->serial, &loop->synced))
        loop->synced = 0;
    uint64_t lowest = loop->synced;
    for (unsigned i = 0; i < supervisor->loop_count; i++)
        lowest = supervisor->loops[i].synced < lowest ? supervisor->loops[i].synced : lowest;
    supervisor->has_been_ready |= lowest > 0;
    keeper_on_progress(keeper);
    sessions_on_synced(keeper, lowest);
    stopping_on_synced(keeper, lowest);
}

static void on_last_message(void *owner, struct control_message *message) {
    struct worker_loop *loop = owner;
    if (message->type == CONTROL_SETTLE)
        worker_requests_handle(loop->keeper, message, loop->channel);
}

/* The end of its input tells the worker to finish its audit lines and exit. Returns its wait status. */
static int end_worker(struct supervisor *supervisor) {
    int status = 0;
    for (unsigned i = 0; i < supervisor->loop_count; i++)
        if (supervisor->loops[i].channel)
            channel_stop_sending(supervisor->loops[i].channel);
    if (supervisor->worker > 0) {
        AUTO_CLOSE int process = process_open(supervisor->worker);
        if (!process_await_end(process, STOP_PATIENCE_MS))
            kill(supervisor->worker, SIGKILL);
        status = process_wait(supervisor->worker);
        supervisor->worker = 0;
    }
    for (struct worker_loop *loop = supervisor->loops; loop < supervisor->loops + supervisor->loop_count;
         loop++) {
        if (loop->channel)
            channel_read_rest(loop->channel, on_last_message);
        channel_free(loop->channel);
        loop->channel = NULL;
        loop->synced = 0;
    }
    return status;
}

static void on_worker_lost(struct keeper *keeper) {
    questions_close_all(keeper);
    int status = end_worker(keeper->supervisor);
    open_counts_clear(&keeper->open_counts);
    reservations_end_all(keeper);
    struct error error;
    error_set(&error,
              WIFSIGNALED(status) ? "the worker was ended by signal %d" : "the worker exited with status %d",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    if (!keeper->supervisor->has_been_ready || keeper->is_draining) {
        keeper_fail(keeper, &error);
        return;
    }
    log_line("%s; starting another", error.text);
    event_add_after(keeper->supervisor->restart, RESTART_DELAY_MS);
}

static void on_worker_message(void *owner, struct control_message *message) {
    struct worker_loop *loop = owner;
    if (!message)
        on_worker_lost(loop->keeper);
    else if (message->type == CONTROL_SYNC)
        on_synced(loop, message->fields[0]);
    else if (message->type == CONTROL_DRAIN)
        on_drained(loop);
    else
        worker_requests_handle(loop->keeper, message, loop->channel);
}

static int open_system_roots(void) {
    const char *chosen = getenv("SSL_CERT_FILE");
    const char *path = chosen && *chosen ? chosen : bundle_find_system();
    int bundle = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    return bundle >= 0 ? bundle : descriptor_holding(SLICE("")); /* the hashed folder may have all we need */
}

static bool prepare_descriptors(struct keeper *keeper, int *descriptors, struct error *error) {
    descriptors[WORKER_SYSTEM_ROOTS] = open_system_roots();
    descriptors[WORKER_RESOLV_CONF] = fcntl(keeper->resolv_conf.descriptor, F_DUPFD_CLOEXEC, 0);
    descriptors[WORKER_HOSTS] = fcntl(keeper->hosts.descriptor, F_DUPFD_CLOEXEC, 0);
    for (int i = 0; i < WORKER_FIRST_CHANNEL; i++)
        if (descriptors[i] < 0)
            return fail(error, "cannot prepare the worker's files: %m");
    for (unsigned i = 0; i < keeper->supervisor->loop_count; i++) {
        struct worker_loop *loop = &keeper->supervisor->loops[i];
        int pair[2];
        if (!control_pair(pair, error))
            return false;
        descriptors[WORKER_FIRST_CHANNEL + i] = pair[1];
        *loop = (struct worker_loop){.keeper = keeper,
                                     .channel = channel_new(keeper->base, pair[0], on_worker_message, loop)};
    }
    return true;
}

/* The worker is executed afresh with an empty environment, since a mere fork would keep the keeper's secrets
 * in its memory and in /proc. */
static bool spawn_worker(struct keeper *keeper, struct error *error) {
    struct supervisor *supervisor = keeper->supervisor;
    int descriptors[WORKER_FIRST_CHANNEL + WORKER_LIMIT];
    memset(descriptors, -1, sizeof descriptors);
    struct control_number count;
    const char *arguments[] = {
        "credproxy", "worker",
        control_format_number(&count, keeper->is_private ? 0 : supervisor->loop_count).data, NULL};
    pid_t worker = prepare_descriptors(keeper, descriptors, error)
                       ? process_spawn("/proc/self/exe", arguments, (char *[]){NULL}, descriptors,
                                       WORKER_FIRST_CHANNEL + supervisor->loop_count, error)
                       : -1;
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        descriptor_close(&descriptors[i]);
    supervisor->worker = worker > 0 ? worker : 0;
    return worker > 0;
}

static bool start_worker(struct keeper *keeper, struct error *error) {
    keeper->supervisor->is_dormant = false;
    event_del(keeper->supervisor->dormant_sync);
    if (!spawn_worker(keeper, error)) {
        end_worker(keeper->supervisor);
        return false;
    }
    worker_setup_send_all(keeper, keeper->supervisor->loops[0].channel);
    supervisor_sync(keeper);
    return true;
}

static void on_restart(evutil_socket_t unused, short what, void *context) {
    struct error error;
    if (start_worker(context, &error))
        return;
    log_line("%s; trying again", error.text);
    event_add_after(((struct keeper *)context)->supervisor->restart, RETRY_DELAY_MS);
}

static void on_dormant_sync(evutil_socket_t unused, short what, void *context) {
    struct keeper *keeper = context;
    sessions_on_synced(keeper, keeper->supervisor->serial);
}

void supervisor_wake(struct keeper *keeper, uint64_t delay_ms) {
    if (keeper->supervisor->is_dormant && !(delay_ms && evtimer_pending(keeper->supervisor->restart, NULL)))
        event_add_after(keeper->supervisor->restart, delay_ms);
}

static unsigned default_loop_count(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : DEFAULT_LOOP_LIMIT;
    return count < DEFAULT_LOOP_LIMIT ? (unsigned)count : DEFAULT_LOOP_LIMIT;
}

bool supervisor_start(struct keeper *keeper, struct error *error) {
    struct supervisor *supervisor = keeper->supervisor = memory_new(sizeof *supervisor);
    supervisor->restart = memory_require(evtimer_new(keeper->base, on_restart, keeper));
    supervisor->loop_count = keeper->is_private ? 1 : keeper->policy->workers;
    if (!supervisor->loop_count)
        supervisor->loop_count = default_loop_count();
    supervisor->dormant_sync = memory_require(evtimer_new(keeper->base, on_dormant_sync, keeper));
    supervisor->is_dormant = keeper->is_private;
    return supervisor->is_dormant || start_worker(keeper, error);
}

void supervisor_stop(struct keeper *keeper) {
    if (!keeper->supervisor)
        return;
    questions_close_all(keeper);
    end_worker(keeper->supervisor);
    reservations_end_all(keeper);
    event_free(keeper->supervisor->restart);
    event_free(keeper->supervisor->dormant_sync);
    free(keeper->supervisor);
    keeper->supervisor = NULL;
}
