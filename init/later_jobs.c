#include "init/later_jobs.h"

#include "base/file.h"
#include "init/members.h"
#include "init/owners.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct later_job {
    struct job job;
    char *failure; /* why it did not start, or NULL */
};

/* A terminal takes the place of the streams that were not sent, which are the first ones. In a guest, the
 * socket for its relay comes last. */
static bool start(struct later_job *later, const struct job_request *request,
                  const struct control_message *message, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int slave = -1;
    struct job *job = &later->job;
    size_t count = message->descriptor_count;
    if (job->role == INIT_GUEST && request->has_terminal && count)
        job->visitor = message->descriptors[--count];
    if (count < 1 + (request->has_terminal ? 0 : JOB_STREAM_COUNT))
        return fail(error, "the sandbox has too many open files");
    if (lseek(message->descriptors[0], 0, SEEK_SET) < 0 ||
        !descriptor_read(message->descriptors[0], ORDERS_SIZE_LIMIT, &text))
        return fail(error, "cannot read the command: %m");
    if (request->has_terminal && (later->job.master = pty_open(&request->terminal, &slave, error)) < 0)
        return false;
    for (size_t i = 0, missing = 1 + JOB_STREAM_COUNT - count; i < JOB_STREAM_COUNT; i++)
        job->streams[i] = i < missing ? slave : message->descriptors[1 + i - missing];
    struct slice folder = message->fields[1];
    job->added_environment = buffer_slice(&text);
    job->words = orders_take_words(&arena, &job->added_environment, request->word_count);
    job->working_directory = folder.length ? arena_copy(&arena, folder.data, folder.length) : NULL;
    return job_start(job, error);
}

static void add(struct later_jobs *all, const struct control_message *message) {
    struct job_request request;
    struct error error;
    if (!slice_to_struct(message->fields[0], &request, sizeof request))
        return;
    struct later_job *later = memory_new(sizeof *later);
    later->job = (struct job){.role = all->first->role,
                              .serial = request.serial,
                              .orders = all->first->orders,
                              .environment = all->first->environment,
                              .ignored_signals = (uint32_t)request.ignored_signals,
                              .inherited = all->first->inherited,
                              .master = -1,
                              .visitor = -1,
                              .launcher = -1};
    later->job.orders.has_terminal = request.has_terminal;
    later->job.orders.timeout_ms = request.timeout_ms;
    list_append(&all->jobs, &later->job.link);
    if (start(later, &request, message, &error))
        return;
    descriptor_close(&later->job.master);
    later->failure = memory_format("%s", error.text);
    later->job.state = JOB_ENDED;
    later->job.ending.exit_status = EXIT_SETUP_FAILED;
}

static struct job *find_running(const struct later_jobs *later, struct slice serial_text) {
    uint64_t serial = 0;
    slice_to_number(serial_text, UINT64_MAX, &serial);
    list_each (link, &later->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (job->serial == serial && job->state == JOB_RUNNING)
            return job;
    }
    return NULL;
}

static void find_owner(struct later_jobs *later, const struct control_message *question) {
    uint64_t port = 0;
    slice_to_number(question->fields[1], UINT16_MAX, &port);
    uint64_t owner = port ? owners_find(question->fields[0], (uint16_t)port) : OWNER_UNKNOWN;
    buffer_append(&later->owners, SLICE_OF_STRUCT(owner));
}

/* gVisor sends no signal for this. */
static void resize(const struct job *job, struct slice packed) {
    struct winsize size;
    if (job->leader && slice_to_struct(packed, &size, sizeof size) &&
        ioctl(job->master, TIOCSWINSZ, &size) == 0)
        kill(job->leader, SIGWINCH);
}

void later_jobs_hear(struct later_jobs *later) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    uint64_t number = 0;
    if (!control_receive(later->launcher, &storage, &message)) {
        later->launcher = errno == EAGAIN ? later->launcher : -1;
        return;
    }
    struct job *job = find_running(later, message.fields[0]);
    if (message.type == CONTROL_START_JOB)
        add(later, &message);
    else if (message.type == CONTROL_FIND_OWNER)
        find_owner(later, &message);
    else if (message.type == CONTROL_RESIZE && job)
        resize(job, message.fields[1]);
    else if (message.type == CONTROL_CANCEL_JOB && job)
        job_cancel(job);
    else if (message.type == CONTROL_SIGNAL_JOB && job && slice_to_number(message.fields[1], NSIG, &number))
        job_pass_signal(job, (int)number);
    while (message.type == CONTROL_DISCARD && message.descriptor_count)
        sinks_add(&later->sinks, message.descriptors[--message.descriptor_count]);
    control_close_descriptors(&message);
}

/* False if it must be tried again. */
static bool tell(struct later_jobs *later, const struct control_message *news) {
    later->has_unsent = !control_send(later->launcher, news) && errno == EAGAIN;
    return !later->has_unsent;
}

/* False if it must be tried again. A guest keeps it, and in the end reads what the background writes there.
 */
static bool pass_on_master(struct later_jobs *later, struct job *job, struct slice serial) {
    if (job->master < 0 || (job->role == INIT_GUEST && job->state != JOB_ENDED))
        return true;
    if (job->role != INIT_GUEST) {
        if (!tell(later, &(struct control_message){CONTROL_JOB_TERMINAL, {serial}, {job->master}, 1}))
            return false;
    } else if (members_signal(job->serial, job->session, 0)) {
        sinks_add(&later->sinks, descriptor_take(&job->master));
    }
    descriptor_close(&job->master);
    return true;
}

void later_jobs_report(struct later_jobs *later) {
    later->has_unsent = false;
    for (; buffer_length(&later->owners); buffer_consume(&later->owners, sizeof(uint64_t)))
        if (!tell(later, &(struct control_message){
                             CONTROL_OWNER, {slice_first(buffer_slice(&later->owners), sizeof(uint64_t))}}))
            return;
    buffer_free(&later->owners);
    if (later->first->ending.has_timed_out) /* the launcher tells them that the sandbox has ended */
        return;
    list_each (link, &later->jobs) {
        struct later_job *one = CONTAINER_OF(link, struct later_job, job.link);
        struct control_number digits;
        struct slice serial = control_format_number(&digits, one->job.serial);
        if (!pass_on_master(later, &one->job, serial))
            return;
        if (one->job.state != JOB_ENDED)
            continue;
        if (!tell(later,
                  &(struct control_message){
                      CONTROL_JOB_ENDED, {serial, SLICE_OF_STRUCT(one->job.ending), slice_of(one->failure)}}))
            return;
        list_remove(link);
        free(one->failure);
        free(one);
    }
}
