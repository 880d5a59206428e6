#include "netpolicy/guards/guard_process.h"

#include "netpolicy/host/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MEMORY_LIMIT_GIB = 3
};

static bool limit_memory(void) {
#ifndef __SANITIZE_ADDRESS__ /* the sanitizer's shadow memory is past any limit */
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return false;
    rlim_t most = (rlim_t)MEMORY_LIMIT_GIB << 30;
    return limit.rlim_cur < most || setrlimit(RLIMIT_DATA, &(struct rlimit){most, most}) == 0;
#else
    return true;
#endif
}

/* All signals are blocked, so that a guard finishes its work. It exits by itself once the sandbox has ended.
 */
bool guard_begin(const char *name, struct arena *arena, fact_vector *facts, struct error *error) {
    sigset_t all;
    sigfillset(&all);
    process_allow_most_files();
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || prctl(PR_SET_NAME, name) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || dup2(STDIN_FILENO, STDOUT_FILENO) < 0 || chdir("/") < 0 ||
        !limit_memory() || !facts_read(arena, GUARD_RECORD, facts))
        return fail(error, "cannot start %s: %m", name);
    return true;
}

bool guard_become_owner(const fact_vector *facts, unsigned mount, struct error *error) {
    return (!privilege_is_root() || privilege_become_user(facts_owner(facts, mount), error)) &&
           privilege_drop(0, error);
}

int guard_open_mount(const struct fact *mount, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int top = open(mount->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top >= 0 && strcmp(stamp_take(&arena, top, "", STAMP_IDENTITY), mount->text.data) == 0)
        return descriptor_take(&top);
    error_set(error, "%s was moved or replaced after it was checked", mount->path);
    return -1;
}

bool guard_hear(int socket, struct buffer *storage, struct control_message *message) {
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){socket, POLLIN}, 1, -1));
    return control_receive(socket, storage, message);
}

bool guard_ask(int socket, const struct control_message *request) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    return control_send(socket, request) && guard_hear(socket, &storage, &answer) &&
           answer.type == CONTROL_DONE;
}

int guard_hear_descriptor(void) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    return guard_hear(GUARD_LAUNCHER, &storage, &message) && message.descriptor_count ? message.descriptors[0]
                                                                                      : -1;
}

void guard_give_up(const struct error *error) {
    control_tell_failure(GUARD_LAUNCHER, error);
    _exit(EXIT_FAILURE);
}

/* The streams are closed before the exit. The kernel takes a while to free what a watcher holds, and whoever
 * reads our output must not wait for that. */
void guard_end(const struct notices *notices, bool has_succeeded) {
    bool is_heard = true;
    struct control_number kind;
    vector_each (notice, &notices->items)
        is_heard = is_heard &&
                   control_send(GUARD_LAUNCHER,
                                &(struct control_message){CONTROL_NOTICE,
                                                          {control_format_number(&kind, notice->kind),
                                                           slice_of(notice->path), slice_of(notice->text)}});
    if (!is_heard)
        notices_print(notices);
    close(STDERR_FILENO);
    close(GUARD_RECORD);
    control_send(GUARD_LAUNCHER,
                 &(struct control_message){CONTROL_DONE, {has_succeeded ? SLICE("done") : SLICE("failed")}});
    _exit(has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}
