#include "netpolicy/sandbox/entries.h"

#include "base/process.h"
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/sandbox/visit.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    EVENT_BATCH = 16
};

static bool watch(const struct entries *entries, int socket, const void *subject) {
    return socket < 0 || epoll_ctl(entries->watcher, EPOLL_CTL_ADD, socket,
                                   &(struct epoll_event){EPOLLIN, {.ptr = (void *)subject}}) == 0;
}

bool entries_open(struct entries *entries, struct error *error) {
    const struct doors *doors = entries->doors;
    process_allow_most_files();
    entries->idle_since = clock_now();
    return ((entries->watcher = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
            watch(entries, doors->by_id, &doors->by_id) && watch(entries, doors->by_name, &doors->by_name)) ||
           fail(error, "cannot watch the sandbox's door: %m");
}

static void end_visit(struct entries *entries, struct visit *visit) {
    visit_tell_init(entries, CONTROL_CANCEL_JOB, visit, SLICE(""));
    if (visit->serial && entries->unclaimed) /* its visitor left before it could be told */
        summary_add_all(entries->unclaimed, &visit->refusals);
    if (visit->serial)
        visit_audit_ending(entries, visit, &(struct result){.exit_code = exit_status_of(SIGTERM)});
    list_remove(&visit->link);
    close(visit->socket);
    summary_free(&visit->refusals);
    free(visit->program);
    free(visit);
    entries->visit_count--;
    entries->idle_since = clock_now();
}

static bool welcome(const struct entries *entries, int socket) {
    AUTO_BUFFER struct buffer variables = {0};
    struct control_number limit;
    orders_append_texts((const char *[]){NULL}, &entries->spec->secret_variables, &variables);
    orders_append_texts((const char *[]){NULL}, &entries->spec->placeholders, &variables);
    return control_send(
        socket, &(struct control_message){
                    CONTROL_WELCOME,
                    {slice_of(entries->id), slice_of(entries->description),
                     control_format_number(&limit, entries->plan->settings.amounts[AMOUNT_MAX_OUTPUT]),
                     buffer_slice(&variables)}});
}

static void admit(struct entries *entries, int listener) {
    struct error error;
    int socket = door_accept(listener);
    if (socket < 0)
        return;
    struct visit *visit = memory_new(sizeof *visit);
    visit->socket = socket;
    visit->session = door_visitors_session(socket);
    list_append(&entries->visits, &visit->link);
    bool has_room = ++entries->visit_count <= VISIT_LIMIT;
    if (!has_room) {
        error_set(&error, "the sandbox has %d callers, which is the most at once", VISIT_LIMIT);
        control_tell_failure(socket, &error);
    }
    if (!has_room || !watch(entries, socket, visit) || !welcome(entries, socket))
        end_visit(entries, visit);
}

static void hear_visitor(struct entries *entries, struct visit *visit) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    struct error error;
    if (!control_receive(visit->socket, &storage, &message)) {
        if (errno != EAGAIN)
            end_visit(entries, visit);
        return;
    }
    if (!visit_obey(entries, visit, &message, &error))
        control_send(visit->socket, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    control_close_descriptors(&message);
}

void entries_handle(struct entries *entries) {
    struct epoll_event events[EVENT_BATCH];
    int count = epoll_wait(entries->watcher, events, EVENT_BATCH, 0);
    for (int i = 0; i < count; i++) {
        void *subject = events[i].data.ptr;
        if (subject == &entries->doors->by_id || subject == &entries->doors->by_name)
            admit(entries, *(int *)subject);
        else
            hear_visitor(entries, subject);
    }
}

int entries_time_left(const struct entries *entries) {
    if (!entries->idle_ms || entries->visit_count)
        return -1;
    uint64_t passed = clock_now() - entries->idle_since;
    uint64_t left = passed < entries->idle_ms ? entries->idle_ms - passed : 0;
    return left < INT_MAX ? (int)left : INT_MAX;
}

void entries_close(struct entries *entries, const struct result *ending) {
    struct job_ending cut_short = {ending->has_timed_out ? EXIT_TIMED_OUT : exit_status_of(SIGKILL),
                                   ending->has_timed_out};
    visits_settle_inquiries(entries);
    list_each (link, &entries->visits) {
        if (visit_of(link)->serial)
            visit_report_ending(entries, visit_of(link), cut_short, "the sandbox ended while the command ran",
                                true);
        end_visit(entries, visit_of(link));
    }
    descriptor_close(&entries->watcher);
}
