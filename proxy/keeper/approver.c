#include "proxy/keeper/approver.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/process.h"
#include "conf/model/command_line.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/answers.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 4096
};

struct approver {
    struct capture run; /* its pid is 0 once it has been waited for */
    int process;
    struct event *exit;
};

const char *approver_name(const struct approver *approver) {
    return approver->run.name;
}

static void end_process(struct capture *run) {
    if (!run->pid)
        return;
    kill(-run->pid, SIGKILL);
    if (kill(run->pid, SIGKILL) == 0) /* else it has become another user, and the wait could be long */
        process_wait(run->pid);
    descriptor_close(&run->output);
}

void approver_stop(struct question *question) {
    struct approver *approver = question->approver;
    if (!approver)
        return;
    end_process(&approver->run);
    event_free(approver->exit);
    close(approver->process);
    free(approver);
    question->approver = NULL;
}

static void report(const struct question *question, const struct error *error) {
    log_line("the command of `approvals` gave no answer to %s: %s", question->id, error->text);
}

/* The command has exited, so capture_finish() does not wait. */
static void on_exit_of_command(evutil_socket_t process, short what, void *context) {
    struct question *question = context;
    struct capture *run = &question->approver->run;
    AUTO_BUFFER struct buffer output = {0};
    struct error error;
    bool has_succeeded = capture_finish(run, 1 * SECONDS, OUTPUT_LIMIT, &output, &error);
    run->pid = 0;
    struct slice word = slice_trim(buffer_slice(&output));
    struct slice rest = word;
    struct answerer answerer = {"command"};
    struct slice first = slice_take_until(&rest, ' ');
    if (slice_take_prefix(&rest, SLICE("by "))) {
        word = first;
        answerer.who = rest;
    }
    if (has_succeeded && word.length && answers_take(question, word, &answerer, &error))
        return;
    if (!has_succeeded || word.length)
        report(question, &error);
    approver_stop(question);
}

static bool start(struct question *question, const struct approval_settings *settings, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer json = {0};
    question_write(&(struct json_writer){&json}, question);
    buffer_append_byte(&json, '\n');
    AUTO_CLOSE int input = descriptor_holding(buffer_slice(&json));
    if (input < 0)
        return fail(error, "cannot pass the question on: %m");
    const char *const *words = command_line_prepare(&arena, &settings->command, error);
    /* A private proxy's standard error is the sandbox's terminal. */
    struct capture_setup setup = {.folder = settings->folder,
                                  .environment = environ,
                                  .input = input,
                                  .output = -1,
                                  .errors = question->keeper->is_private ? -1 : STDERR_FILENO};
    struct capture run;
    if (!words || !capture_start_with(&run, words, &setup, error))
        return false;
    run.name = arena_format(&question->arena, "%s", settings->command.items[0]);
    int process = process_open(run.pid);
    if (process < 0) {
        error_set(error, "cannot watch %s: %m", run.name);
        end_process(&run);
        return false;
    }
    question->approver = memory_new(sizeof *question->approver);
    *question->approver = (struct approver){
        run, process, event_watch(question->keeper->base, process, EV_READ, on_exit_of_command, question)};
    return true;
}

void approver_start(struct question *question) {
    const struct approval_settings *settings = &question->keeper->policy->approvals;
    struct error error;
    if (settings->command.count && !start(question, settings, &error))
        report(question, &error);
}
