#include "netpolicy/sandbox/launcher.h"

#include "base/process.h"
#include "base/system.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/network/publisher.h"
#include "netpolicy/network/tether.h"
#include "netpolicy/sandbox/git_settings.h"
#include "netpolicy/sandbox/inside.h"
#include "netpolicy/sandbox/namespaces.h"
#include "netpolicy/sandbox/summary.h"
#include "netpolicy/sandbox/trees.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define SANDBOX "the sandbox"

enum {
    ID_LENGTH = 12,
    /* A holder attaches its network a moment after the proxy starts. */
    WATCH_PATIENCE_MS = 1 * SECONDS,
    WATCH_RETRY_MS = 20,
};

struct launcher {
    struct plan plan;
    struct tether tether;
    struct summary summary;
    struct publisher publisher;
    char id[ID_LENGTH + 1];
    pid_t init;
    int inside;
    int nftables;
    int signals;
};

static bool plan_ports(struct launcher *launcher, const struct launch *launch, const struct terms *terms,
                       struct error *error) {
    vector_each (port, &launch->host_ports)
        if (!port_is_listed(&terms->host_ports, *port))
            return fail(error,
                        "--host-port %u: on a shared proxy its policy alone decides; add "
                        "`tcp://localhost:%u` under `allow`",
                        *port, *port);
    launcher->plan.host_ports = terms->host_ports;
    return publisher_listen(&launcher->publisher, launch->arena, &launch->published, &terms->host_ports,
                            error);
}

static bool make_plan(struct launcher *launcher, const struct launch *launch, struct error *error) {
    struct plan *plan = &launcher->plan;
    struct terms terms = {0};
    struct capture git;
    git_settings_ask(&git);
    bool is_planned = streams_open(&plan->streams, plan->is_started_by_root, error) &&
                      terms_receive(launcher->tether.proxy, plan->arena, &terms, error) &&
                      plan_mounts(plan, &terms, &launch->flags, error) &&
                      plan_environment(plan, &terms, &launch->flags, error) &&
                      plan_ports(launcher, launch, &terms, error) &&
                      (!plan->is_started_by_root || trees_open(plan, error)) &&
                      (!launch->network || applied_enter(launch->network, error));
    plan->files = terms.files;
    git_settings_add(&git, plan);
    return is_planned;
}

static bool start_first_process(struct launcher *launcher, struct error *error) {
    struct plan *plan = &launcher->plan;
    sigset_t signals = watched_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    launcher->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    int pair[2];
    if (launcher->signals < 0)
        return fail(error, "cannot watch signals: %m");
    if (!control_pair(pair, error))
        return false;
    launcher->inside = pair[0];
    launcher->init =
        namespaces_fork(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                            CLONE_NEWCGROUP | (plan->has_own_network ? CLONE_NEWNET : 0),
                        error);
    if (launcher->init == 0) {
        close(pair[0]);
        close(launcher->tether.proxy);
        inside_build(plan, pair[1]);
    }
    close(pair[1]);
    trees_close(plan);
    /* Only now, or the command would inherit it. A failed write must not cost the exit status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct identity outside = {geteuid(), getegid()};
    if (plan->is_started_by_root)
        outside = (struct identity){SANDBOX_ID, SANDBOX_ID};
    return launcher->init > 0 &&
           namespaces_map(launcher->init, (struct identity){INSIDE_ID, INSIDE_ID}, outside, error) &&
           control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error);
}

static bool take_listeners(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message sockets;
    if (!control_hear(launcher->inside, SANDBOX, &storage, &sockets, error))
        return false;
    if (sockets.descriptor_count != 3)
        return fail(error, "cannot take the sandbox's sockets: too many open files");
    launcher->tether.listeners = (struct listeners){sockets.descriptors[0], sockets.descriptors[1]};
    launcher->nftables = sockets.descriptors[2];
    return true;
}

static bool pass_on_trust(const struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message trust;
    bool is_passed = control_hear(launcher->tether.proxy, "the proxy", &storage, &trust, error) &&
                     control_tell(launcher->inside, SANDBOX, &trust, error);
    control_close_descriptors(&trust);
    return is_passed;
}

static bool publish(struct launcher *launcher, struct error *error) {
    /* In a named network we are inside ourselves, and so is any socket that we make. */
    int inside = launcher->plan.has_own_network ? launcher->tether.listeners.tcp : launcher->inside;
    return publisher_start(&launcher->publisher, launcher->plan.arena, inside, error);
}

static bool await_attachment(struct tether *tether, struct error *error) {
    uint64_t deadline = clock_now() + WATCH_PATIENCE_MS;
    while (!tether_await_answer(tether, error)) {
        if (tether->greeting != CONTROL_WATCH || clock_now() > deadline)
            return false;
        poll(NULL, 0, WATCH_RETRY_MS);
        if (!tether_greet(tether, error))
            return false;
    }
    return true;
}

/* The proxy makes its CA and starts its worker while the sandbox is built. */
static bool set_up(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message ready;
    if (!start_first_process(launcher, error) ||
        (launcher->plan.has_own_network && !take_listeners(launcher, error)) ||
        !tether_greet(&launcher->tether, error) || !pass_on_trust(launcher, error) ||
        !control_hear(launcher->inside, SANDBOX, &storage, &ready, error)) {
        if (!launcher->plan.is_started_by_root)
            namespaces_explain(error);
        return false;
    }
    return await_attachment(&launcher->tether, error) && publish(launcher, error) &&
           control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error);
}

/* True once init has exited. */
static bool handle_signal(struct launcher *launcher, struct ending *ending) {
    struct signalfd_siginfo received;
    if (read(launcher->signals, &received, sizeof received) != sizeof received)
        return false;
    int status = 0;
    if (received.ssi_signo != SIGCHLD) {
        ending->is_interrupted |= received.ssi_signo == SIGINT;
        kill(launcher->init, (int)received.ssi_signo);
        if (received.ssi_signo == SIGTSTP)
            raise(SIGSTOP);
    } else if (waitpid(launcher->init, &status, WNOHANG) == launcher->init) {
        launcher->init = -1;
        ending->status = exit_status_of(status);
        ending->is_interrupted &= ending->status == exit_status_of(W_EXITCODE(0, SIGINT));
    }
    return launcher->init < 0;
}

static void supervise(struct launcher *launcher, struct ending *ending) {
    struct streams *streams = &launcher->plan.streams;
    for (bool has_ended = false; !has_ended;) {
        struct pollfd watched[1 + TETHER_POLL_COUNT + STREAM_COUNT] = {{launcher->signals, POLLIN}};
        streams_prepare(streams, watched + 1 + TETHER_POLL_COUNT);
        if (poll(watched, COUNT_OF(watched), tether_prepare(&launcher->tether, watched + 1)) < 0)
            continue;
        tether_handle(&launcher->tether, watched + 1);
        streams_handle(streams, watched + 1 + TETHER_POLL_COUNT);
        has_ended = watched[0].revents && handle_signal(launcher, ending);
    }
    if (!streams_close(streams) && !ending->status)
        ending->status = EXIT_FAILURE;
    /* There is nobody left to pass them to, and a stalled proxy must not make us deaf. */
    sigset_t signals = watched_signals();
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

static void report(struct launcher *launcher) {
    struct tether *tether = &launcher->tether;
    struct error error;
    if (tether->proxy < 0)
        log_line("the proxy was not running when the command ended, so the sandbox had no network");
    else if (!control_tell(tether->proxy, "the proxy", &(struct control_message){CONTROL_FINISH}, &error) ||
             !tether_await_answer(tether, &error))
        log_line("the list of refusals may be incomplete: %s", error.text);
    struct nftables_state firewall;
    bool has_firewall = launcher->nftables >= 0 && nftables_read(launcher->nftables, &firewall, &error);
    summary_print(&launcher->summary, has_firewall ? &firewall : NULL);
}

static void clean_up(struct launcher *launcher) {
    if (launcher->init > 0) {
        kill(launcher->init, SIGKILL);
        process_wait(launcher->init);
    }
    descriptor_close(&launcher->tether.proxy);
    publisher_stop(&launcher->publisher);
    trees_close(&launcher->plan);
    streams_close(&launcher->plan.streams);
    listeners_close(&launcher->tether.listeners);
    descriptor_close(&launcher->inside);
    descriptor_close(&launcher->nftables);
    descriptor_close(&launcher->signals);
    summary_free(&launcher->summary);
}

bool launcher_run(const struct launch *launch, struct ending *ending, struct error *error) {
    struct launcher launcher = {
        .plan = {launch->arena, privilege_is_root(), !launch->network, .programs = launch->programs,
                 .command = launch->command, .streams = STREAMS_NONE},
        .tether = {launch->network ? launch->network : launcher.id,
                   launch->network ? CONTROL_WATCH : CONTROL_ATTACH_SANDBOX,
                   {-1, -1},
                   launch->control,
                   control_connect,
                   launch->proxy,
                   .on_refusal = summary_add,
                   .context = &launcher.summary},
        .summary.can_take_flags = !launch->control,
        .init = -1,
        .inside = -1,
        .nftables = -1,
        .signals = -1,
    };
    random_hex(launcher.id, ID_LENGTH);
    bool has_run = make_plan(&launcher, launch, error) && set_up(&launcher, error);
    if (has_run) {
        supervise(&launcher, ending);
        report(&launcher);
    }
    clean_up(&launcher);
    return has_run;
}
