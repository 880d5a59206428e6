#include "netpolicy/guards/guards.h"

#include "conf/model/locations.h"
#include "netpolicy/git/run.h"
#include "netpolicy/guards/guard_process.h"
#include "netpolicy/guards/placeholders.h"

#include <sys/epoll.h>
#include <unistd.h>

#define GATE "gate"
#define SWEEPER "sweeper"
#define LATE_SWEEPER "late-sweeper"
#define WATCHER "watcher"

typedef VECTOR(int) descriptor_vector;

static bool spawn(struct guard *guard, const struct guards *guards, int record, const int *peers,
                  size_t count, struct error *error) {
    int pair[2];
    if (!control_pair(pair, error))
        return false;
    int *descriptors = arena_new(guards->arena, (2 + count) * sizeof(int));
    descriptors[0] = pair[1];
    descriptors[1] = record;
    for (size_t i = 0; i < count; i++)
        descriptors[2 + i] = peers[i];
    const char *mount = arena_format(guards->arena, "%u", guard->mount ? guard->mount->mount : 0);
    guard->pid =
        process_spawn("/proc/self/exe", (const char *[]){"netpolicy", "guard", guard->role, mount, NULL},
                      (char *[]){NULL}, descriptors, 2 + count, error);
    close(pair[1]);
    guard->socket = pair[0];
    if (guard->pid < 0)
        descriptor_close(&guard->socket);
    return guard->pid > 0;
}

enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED, /* the guard has said why */
    OUTCOME_DIED,
};

/* Collects a guard's notices and its outcome. It does not wait for the watcher to exit, which takes the
 * kernel some time. */
static enum outcome hear_out(struct guard *guard, const struct guards *guards) {
    AUTO_BUFFER struct buffer storage = {0};
    enum outcome outcome = OUTCOME_DIED;
    shutdown(guard->socket, SHUT_WR); /* it may still wait for a sandbox that never came */
    for (struct control_message news;
         outcome == OUTCOME_DIED && guard_hear(guard->socket, &storage, &news);) {
        control_close_descriptors(&news);
        uint64_t kind = 0;
        if (news.type == CONTROL_NOTICE && slice_to_number(news.fields[0], NOTICE_KIND_COUNT - 1, &kind))
            notices_add(guards->notices, (enum notice_kind)kind,
                        arena_format(guards->arena, "%.*s", SLICE_ARGS(news.fields[1])), "%.*s",
                        SLICE_ARGS(news.fields[2]));
        if (news.type == CONTROL_FAILED)
            notices_add(guards->notices, NOTICE_FAILED, guard->mount ? guard->mount->path : "the covers",
                        "%.*s", SLICE_ARGS(news.fields[0]));
        if (news.type == CONTROL_FAILED || (news.type == CONTROL_DONE && news.fields[0].length))
            outcome = news.type == CONTROL_DONE && slice_equals(news.fields[0], SLICE("done"))
                          ? OUTCOME_DONE
                          : OUTCOME_FAILED;
    }
    descriptor_close(&guard->socket);
    if (guard->mount)
        process_wait(guard->pid);
    return outcome;
}

static enum outcome sweep_late(const struct guards *guards, const struct fact *mount, int record) {
    const char *path = mount->path;
    struct guard sweeper = {.role = LATE_SWEEPER, .mount = mount};
    struct error error;
    enum outcome outcome =
        spawn(&sweeper, guards, record, NULL, 0, &error) ? hear_out(&sweeper, guards) : OUTCOME_DIED;
    if (outcome == OUTCOME_DIED)
        notices_add(
            guards->notices, NOTICE_FAILED, path,
            "could not be checked for what the sandbox left there; the next launch with a mount tries again");
    return outcome;
}

static void recover(struct record *record, void *context) {
    struct guards *guards = context;
    fact_vector facts = {0};
    bool is_done = facts_read(guards->arena, record->file, &facts);
    vector_each (fact, &facts) {
        if (fact->kind != FACT_MOUNT || !facts_find_in(&facts, FACT_OWNER, fact->mount) ||
            facts_find_in(&facts, FACT_SWEPT, fact->mount))
            continue;
        notices_add(guards->notices, NOTICE_CHANGED, fact->path,
                    "swept now, since an earlier run ended before that was done");
        is_done &= sweep_late(guards, fact, record->file) != OUTCOME_DIED;
    }
    record_close(record, is_done);
}

void guards_recover(struct guards *guards) {
    records_visit_abandoned(guards->arena, recover, guards);
}

/* Starts a guard, and returns the socket to it, or -1. */
static int add_guard(struct guards *guards, struct guard guard, const int *peers, size_t count,
                     struct error *error) {
    if (!spawn(&guard, guards, guards->record.file, peers, count, error))
        return -1;
    vector_push(guards->arena, &guards->all, guard);
    if (epoll_ctl(guards->hang_ups, EPOLL_CTL_ADD, guard.socket,
                  &(struct epoll_event){.events = EPOLLRDHUP}) == 0)
        return guard.socket;
    error_set(error, "cannot watch the %s: %m", guard.role);
    return -1;
}

static bool guard_mount(struct guards *guards, struct mount *mount, const struct fact *fact, int watcher,
                        struct error *error) {
    int pair[2];
    if (!control_pair(pair, error))
        return false;
    AUTO_CLOSE int gates_end = pair[0];
    AUTO_CLOSE int sweepers_end = pair[1];
    bool has_gate = facts_find_in(guards->facts, FACT_GATED_GIT, fact->mount) ||
                    facts_find_in(guards->facts, FACT_GATED_SETTINGS, fact->mount);
    return (!has_gate || (mount->gate = add_guard(guards, (struct guard){.role = GATE, .mount = fact},
                                                  &gates_end, 1, error)) >= 0) &&
           add_guard(guards, (struct guard){.role = SWEEPER, .mount = fact}, (int[]){sweepers_end, watcher},
                     2, error) >= 0;
}

static bool start_all(struct guards *guards, const mount_vector *mounts, bool has_watcher,
                      struct error *error) {
    /* A socket pair for each sweeper: the watcher's ends, and the sweepers'. */
    descriptor_vector ends[2] = {0};
    bool has_started = true;
    vector_each (fact, guards->facts) {
        int pair[2];
        if (fact->kind != FACT_MOUNT || !(has_started = has_started && control_pair(pair, error)))
            continue;
        vector_push(guards->arena, &ends[0], pair[0]);
        vector_push(guards->arena, &ends[1], pair[1]);
    }
    if (has_started && has_watcher)
        has_started = (guards->watcher = add_guard(guards, (struct guard){.role = WATCHER}, ends[0].items,
                                                   ends[0].count, error)) >= 0;
    const int *next = ends[1].items;
    vector_each (fact, guards->facts)
        if (has_started && fact->kind == FACT_MOUNT && next)
            has_started = guard_mount(guards, &mounts->items[fact->mount], fact, *next++, error);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        vector_each (end, &ends[i])
            close(*end);
    return has_started;
}

bool guards_start(struct guards *guards, const char *id, const mount_vector *mounts, struct error *error) {
    bool has_watcher = guards->needs_watcher || facts_find(guards->facts, FACT_COVER, NULL);
    if (!has_watcher && !facts_find(guards->facts, FACT_MOUNT, NULL))
        return true;
    if (git_program())
        facts_add(guards->arena, guards->facts,
                  (struct fact){.kind = FACT_GIT,
                                .path = git_program(),
                                .text = slice_of(location_home(guards->arena))});
    if (!record_make(&guards->record, guards->arena, id, guards->facts, error))
        return false;
    if ((guards->hang_ups = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return fail(error, "cannot watch the mounts' guards: %m");
    return start_all(guards, mounts, has_watcher, error);
}

bool guards_show_sandbox(const struct guards *guards, pid_t init, struct error *error) {
    AUTO_CLOSE int process = guards->all.count ? process_open(init) : -1;
    vector_each (guard, &guards->all)
        if (!control_tell(guard->socket, guard->role,
                          &(struct control_message){
                              .type = CONTROL_DONE, .descriptors = {process}, .descriptor_count = 1},
                          error))
            return false;
    return true;
}

bool guards_await(const struct guards *guards, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message ready;
    vector_each (guard, &guards->all) {
        AUTO_FREE char *name = memory_format("the %s", guard->role);
        if (!control_hear(guard->socket, name, &storage, &ready, error))
            return false;
    }
    return !guards->all.count || facts_write(guards->record.file, &(struct fact){.kind = FACT_COMPLETE}, 1) ||
           fail(error, "cannot record what is in the mounts: %m");
}

/* A sweeper removes its mount's placeholders. This does so for the mounts whose sweeper was never started. */
static void remove_placeholders(const struct guards *guards) {
    vector_each (fact, guards->facts) {
        bool has_sweeper = fact->kind != FACT_MOUNT;
        vector_each (guard, &guards->all)
            has_sweeper |= guard->mount == fact && strcmp(guard->role, SWEEPER) == 0;
        struct error unheeded;
        AUTO_CLOSE int top = has_sweeper ? -1 : guard_open_mount(fact, &unheeded);
        placeholder_vector held =
            top < 0 ? (placeholder_vector){0} : placeholders_hold(guards->arena, guards->facts, fact, top);
        placeholders_remove(&held, top);
    }
}

/* The guards are heard in the order in which they started, since a sweeper ends only after the watcher and
 * its gate. */
bool guards_finish(struct guards *guards) {
    bool has_succeeded = true;
    bool is_swept = true;
    vector_each (guard, &guards->all) {
        enum outcome outcome = hear_out(guard, guards);
        has_succeeded &= outcome == OUTCOME_DONE;
        if (outcome == OUTCOME_DIED)
            notices_add(guards->notices, NOTICE_FAILED, guard->mount ? guard->mount->path : "the covers",
                        "the sandbox was ended, because the %s died%s", guard->role,
                        strcmp(guard->role, GATE) == 0 ? "; git may have left a .lock file" : "");
        if (outcome == OUTCOME_DIED && guard->mount && strcmp(guard->role, SWEEPER) == 0)
            is_swept &= sweep_late(guards, guard->mount, guards->record.file) != OUTCOME_DIED;
    }
    remove_placeholders(guards);
    record_close(&guards->record, is_swept);
    if (guards->hang_ups > 0)
        close(guards->hang_ups);
    return has_succeeded;
}
