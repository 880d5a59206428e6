#include "init/init.h"

#include "base/file.h"
#include "base/landlock.h"
#include "base/process.h"
#include "init/courier.h"
#include "init/guest.h"
#include "init/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Leaves the command's words and environment in `text`. */
static bool read_orders(const char *path, struct orders *orders, struct buffer *text, struct error *error) {
    if (getpid() != 1)
        return fail(error, "only `netpolicy run` starts an init");
    AUTO_CLOSE int file = path ? open(path, O_RDONLY | O_CLOEXEC) : INIT_ORDERS;
    if (!descriptor_read(file, ORDERS_SIZE_LIMIT, text) || buffer_length(text) < sizeof *orders)
        return fail(error, "cannot read the sandbox's orders: %m");
    memcpy(orders, buffer_slice(text).data, sizeof *orders);
    buffer_consume(text, sizeof *orders);
    return true;
}

static struct job describe_job(struct arena *arena, const struct orders *orders, struct slice text) {
    char **words = orders_take_words(arena, &text, orders->job.word_count);
    return (struct job){
        .role = orders->role,
        .orders = orders->job,
        .words = words,
        .environment = text,
        .streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
        .master = -1,
        .visitor = -1,
        .launcher = orders->role == INIT_GUEST ? -1 : INIT_LAUNCHER,
    };
}

/* The launcher answers only after the death signal is set, so it cannot have died unnoticed. */
static bool meet_launcher(const struct orders *orders, struct error *error) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || fcntl(INIT_LAUNCHER, F_SETFD, FD_CLOEXEC) < 0)
        return fail(error, "cannot prepare the sandbox's init: %m");
    return control_ask(INIT_LAUNCHER, "the launcher", &(struct control_message){.type = CONTROL_DONE},
                       error) &&
           (fcntl(INIT_LAUNCHER, F_SETFL, O_NONBLOCK) == 0 ||
            fail(error, "cannot prepare the sandbox's init: %m"));
}

/* Init takes the rules on itself, since commands that each had a Landlock domain of their own could not
 * signal or trace one another. */
static bool enforce_access_rules(const struct orders *orders, struct error *error) {
    AUTO_CLOSE int rules = orders->has_access_rules ? INIT_ACCESS_RULES : -1;
    return rules < 0 || landlock_enforce(rules, error);
}

static bool prepare(struct supervisor *supervisor, const struct orders *orders, struct error *error) {
    if (prctl(PR_SET_NAME, "netpolicy-init") < 0 || !supervisor_open(supervisor, orders->role))
        return fail(error, "cannot prepare the sandbox's init: %m");
    return orders->role == INIT_GUEST ? guest_relay_ports(orders, error) && guest_restrict(orders, error)
                                      : meet_launcher(orders, error);
}

/* Each of these three also sets `channel`, on which this init is asked for later jobs. */
static bool start_native(struct job *job, int *channel, struct error *error) {
    *channel = INIT_LAUNCHER;
    return job_start(job, error);
}

/* runsc passes on only the three standard streams, so the launcher's socket takes the place of the input,
 * which is then sent through it. With a terminal, gVisor makes all three that terminal. */
static bool start_gvisor(struct job *job, int *channel, struct error *error) {
    *channel = -1; /* a later job of this init would run beside gVisor, unconfined */
    if (job->orders.has_terminal)
        return job_start(job, error) && courier_send(error);
    job->streams[STDIN_FILENO] = INIT_LAUNCHER;
    return job_start(job, error);
}

static bool start_in_guest(struct job *job, int *channel, struct error *error) {
    if (job->orders.has_terminal)
        return (*channel = courier_await(error)) >= 0 && job_start(job, error);
    *channel = STDIN_FILENO;
    return guest_meet_launcher(&job->streams[STDIN_FILENO], error) && job_start(job, error) &&
           (job->leader || guest_give_up_output(error));
}

/* The kernel would do this when init exits, but would not add their CPU time to init's. */
static void end_other_processes(void) {
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
}

int init_run(const char *orders_path) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct orders orders;
    static struct supervisor supervisor;
    struct error error;
    /* The command runs as the same user, and could otherwise trace init. */
    process_forbid_dumps();
    if (!read_orders(orders_path, &orders, &text, &error) || !enforce_access_rules(&orders, &error) ||
        !prepare(&supervisor, &orders, &error)) {
        control_tell_failure(orders_path ? -1 : INIT_LAUNCHER, &error);
        return EXIT_SETUP_FAILED;
    }
    struct job job = describe_job(&arena, &orders, buffer_slice(&text));
    int channel = -1;
    if (!(orders.role == INIT_NATIVE  ? start_native(&job, &channel, &error)
          : orders.role == INIT_GUEST ? start_in_guest(&job, &channel, &error)
                                      : start_gvisor(&job, &channel, &error)))
        return error_report(false, &error, EXIT_SETUP_FAILED);
    supervisor_run(&supervisor, &job, channel);
    end_other_processes();
    return job.ending.exit_status;
}
