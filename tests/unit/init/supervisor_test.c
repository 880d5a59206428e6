/* Several jobs in one loop, with the test in the launcher's place. */
#include "init/supervisor.h"
#include "tests/unit/init/first_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>

enum {
    NO_TIME_LIMIT = 0,
    CROWD = 600, /* more messages than a socket holds */
};

struct sandbox {
    pid_t init;
    int sockets[2];
};

static int supervise(void *context) {
    static struct supervisor supervisor;
    struct sandbox *sandbox = context;
    struct error error;
    struct job first = {.words = (char *[]){STAY_COMMAND, NULL},
                        .environment = SLICE("PATH=/usr/bin:/bin\0OWN=first\0SHARED=all\0"),
                        .launcher = sandbox->sockets[1]};
    require(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 &&
            fcntl(first.launcher, F_SETFL, O_NONBLOCK) == 0 && supervisor_open(&supervisor, INIT_NATIVE) &&
            job_start(&first, &error));
    supervisor_run(&supervisor, &first, first.launcher);
    return 0;
}

static void start_sandbox(struct sandbox *sandbox) {
    struct error error;
    cr_assert(control_pair(sandbox->sockets, &error));
    sandbox->init = start_first_process(supervise, sandbox);
}

static void end_sandbox(const struct sandbox *sandbox) {
    kill(sandbox->init, SIGKILL);
    process_wait(sandbox->init);
}

static void start_job(const struct sandbox *sandbox, uint64_t serial, const char *script, uint64_t timeout_ms,
                      int input, int output) {
    AUTO_BUFFER struct buffer text = {0};
    string_vector added = {(const char *[]){"OWN=later"}, 1};
    struct job_request request = {
        serial, timeout_ms, orders_append_texts((const char *[]){"sh", "-c", script, NULL}, &added, &text)};
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    cr_assert(control_send(
        sandbox->sockets[0],
        &(struct control_message){
            CONTROL_START_JOB, {SLICE_OF_STRUCT(request)}, {file, input, output, STDERR_FILENO}, 4}));
}

static struct job_ending await_end(const struct sandbox *sandbox, uint64_t *serial) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message news;
    struct job_ending ending;
    cr_assert(control_receive(sandbox->sockets[0], &storage, &news) && news.type == CONTROL_JOB_ENDED &&
              slice_to_number(news.fields[0], UINT64_MAX, serial) &&
              slice_to_struct(news.fields[1], &ending, sizeof ending));
    return ending;
}

static void assert_output(int file, const char *expected) {
    AUTO_BUFFER struct buffer text = {0};
    cr_assert(descriptor_read_whole(file, &text));
    assert_slice(buffer_slice(&text), expected);
}

Test(supervisor, a_later_job_has_the_first_ones_environment_below_its_own) {
    struct sandbox sandbox;
    uint64_t serial = 0;
    int output = memfd_create("output", MFD_CLOEXEC);
    start_sandbox(&sandbox);
    start_job(&sandbox, 7, "echo $OWN $SHARED; exit 3", NO_TIME_LIMIT, STDIN_FILENO, output);
    cr_assert(await_end(&sandbox, &serial).exit_status == 3 && serial == 7);
    assert_output(output, "later all\n");
    end_sandbox(&sandbox);
}

Test(supervisor, a_time_out_ends_one_job_and_spares_the_other) {
    struct sandbox sandbox;
    uint64_t serial = 0;
    int input[2];
    int output = memfd_create("output", MFD_CLOEXEC);
    cr_assert(pipe2(input, O_CLOEXEC) == 0);
    start_sandbox(&sandbox);
    start_job(&sandbox, 1, "read line; echo $line $(grep -l '^sleep$' /proc/*/comm)", NO_TIME_LIMIT, input[0],
              output);
    start_job(&sandbox, 2, "(setsid sleep 600 &); sleep 600", 200, STDIN_FILENO, output);
    struct job_ending ending = await_end(&sandbox, &serial);
    cr_assert(serial == 2 && ending.has_timed_out && ending.exit_status == EXIT_TIMED_OUT);
    cr_assert(descriptor_write(input[1], SLICE("alive\n")));
    cr_assert(await_end(&sandbox, &serial).exit_status == 0 && serial == 1);
    assert_output(output, "alive\n");
    end_sandbox(&sandbox);
}

Test(supervisor, no_ending_is_lost_while_the_launcher_does_not_read) {
    struct sandbox sandbox;
    bool has_ended[CROWD + 1] = {0};
    start_sandbox(&sandbox);
    for (uint64_t serial = 1; serial <= CROWD; serial++)
        start_job(&sandbox, serial, "", NO_TIME_LIMIT, STDIN_FILENO, STDOUT_FILENO);
    for (size_t i = 0; i < CROWD; i++) {
        uint64_t serial = 0;
        cr_assert(await_end(&sandbox, &serial).exit_status == 0 && serial <= CROWD && !has_ended[serial]);
        has_ended[serial] = true;
    }
    end_sandbox(&sandbox);
}
