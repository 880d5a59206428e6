/* Several jobs in one loop. */
#include "init/supervisor.h"
#include "tests/unit/init/first_process.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    JOB_COUNT = 2,
    NO_TIME_LIMIT = 0,
};

/* This is in shared memory, so the test sees what process 1 leaves in it. */
static struct job *make_jobs(void) {
    struct job *jobs =
        mmap(NULL, JOB_COUNT * sizeof *jobs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(jobs, MAP_FAILED);
    return jobs;
}

static struct job shell_job(struct arena *arena, char *script, uint64_t timeout_ms) {
    char *words[] = {"/bin/sh", "-c", script, NULL};
    return (struct job){
        .orders.timeout_ms = timeout_ms,
        .words = memcpy(arena_new(arena, sizeof words), words, sizeof words),
        .streams = {STDIN_FILENO, memfd_create("output", MFD_CLOEXEC), STDERR_FILENO},
        .access_rules = -1,
        .launcher = -1,
    };
}

static int supervise(void *context) {
    struct job *jobs = context;
    struct supervisor supervisor;
    struct error error;
    require(supervisor_open(&supervisor, INIT_NATIVE));
    for (size_t i = 0; i < JOB_COUNT; i++)
        require(supervisor_start_job(&supervisor, &jobs[i], &error));
    supervisor_run(&supervisor);
    return 0;
}

static void assert_result(const struct job *job, int exit_status, const char *output) {
    AUTO_BUFFER struct buffer text = {0};
    cr_assert(job->state == JOB_ENDED && descriptor_read_whole(job->streams[STDOUT_FILENO], &text));
    cr_assert_eq(job->exit_status, exit_status);
    assert_slice(buffer_slice(&text), output);
}

Test(supervisor, each_job_has_its_own_streams_environment_and_result) {
    AUTO_ARENA struct arena arena = {0};
    struct job *jobs = make_jobs();
    jobs[0] = shell_job(&arena, "echo \"first $OWN\"; exit 3", NO_TIME_LIMIT);
    jobs[1] = shell_job(&arena, "echo \"second $OWN\"; kill -USR1 $$", NO_TIME_LIMIT);
    jobs[0].environment = SLICE("OWN=value\0");
    cr_assert_eq(process_wait(start_first_process(supervise, jobs)), 0);
    assert_result(&jobs[0], 3, "first value\n");
    assert_result(&jobs[1], 128 + SIGUSR1, "second \n");
}

Test(supervisor, a_time_out_ends_one_job_and_spares_the_other) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message news;
    struct error error;
    int launcher[2];
    int input[2];
    struct job *jobs = make_jobs();
    cr_assert(control_pair(launcher, &error) && pipe2(input, O_CLOEXEC) == 0);
    jobs[0] = shell_job(&arena, "sleep 600 & sleep 600", 10);
    jobs[0].launcher = launcher[1];
    /* The first job is process 2. This one outlives its whole group. */
    jobs[1] =
        shell_job(&arena, "read line; while kill -0 -2 2> /dev/null; do sleep 0.01; done; echo $line", 60000);
    jobs[1].streams[STDIN_FILENO] = input[0];
    pid_t first = start_first_process(supervise, jobs);
    cr_assert(control_receive(launcher[0], &storage, &news) && news.type == CONTROL_TIMED_OUT);
    cr_assert(descriptor_write(input[1], SLICE("alive\n")));
    cr_assert_eq(process_wait(first), 0);
    assert_result(&jobs[0], EXIT_TIMED_OUT, "");
    assert_result(&jobs[1], 0, "alive\n");
}

Test(supervisor, a_signal_to_init_reaches_every_job) {
    AUTO_ARENA struct arena arena = {0};
    struct job *jobs = make_jobs();
    jobs[0] = shell_job(&arena, "exec sleep 600", 60000);
    jobs[1] = shell_job(&arena, "trap 'echo caught; exit 5' TERM; kill -TERM 1; sleep 600 & wait", 60000);
    cr_assert_eq(process_wait(start_first_process(supervise, jobs)), 0);
    assert_result(&jobs[0], 128 + SIGTERM, "");
    assert_result(&jobs[1], 5, "caught\n");
}
