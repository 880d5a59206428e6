#include "proxy/common/event/loop.h"

#include "base/memory.h"

enum {
    TICK_MS = 250
};

static _Thread_local struct {
    struct event_base *base;
    struct event *tick;
    struct list tasks;
    struct list writes;
    struct list urgent;
    struct list deadlines;
    void (*before_writes)(void);
    uint64_t now; /* 0 until it is asked for in this turn */
    bool is_ticking;
    bool is_in_urgent_turn;
    bool is_stopped;
} loop;

struct event_base *event_base_new_plain(void) {
    struct event_config *config = memory_require(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NOLOCK);
    struct event_base *base = memory_require(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

struct event *event_watch(struct event_base *base, int descriptor, short what, event_callback_fn callback,
                          void *context) {
    struct event *event =
        memory_require(event_new(base, descriptor, (short)(what | EV_PERSIST), callback, context));
    event_add(event, NULL);
    return event;
}

void event_add_after(struct event *event, uint64_t milliseconds) {
    event_add(event,
              &(struct timeval){(time_t)(milliseconds / 1000), (suseconds_t)(milliseconds % 1000 * 1000)});
}

static void keep_ticking(void) {
    if (!loop.is_ticking && list_first(&loop.deadlines)) {
        loop.is_ticking = true;
        event_add_after(loop.tick, TICK_MS);
    }
}

static void on_tick(evutil_socket_t unused, short what, void *context) {
    struct list expired = {0};
    list_each (link, &loop.deadlines)
        if (CONTAINER_OF(link, struct deadline, link)->at <= loop_now())
            list_append(&expired, link);
    for (struct list *link = NULL; (link = list_first(&expired));) {
        struct deadline *deadline = CONTAINER_OF(link, struct deadline, link);
        list_remove(link);
        if (deadline->at <= loop_now())
            deadline->expire(deadline);
        else
            list_append(&loop.deadlines, link); /* the callback of another deadline has moved it */
    }
    loop.is_ticking = false;
    keep_ticking();
}

void loop_start(void (*before_writes)(void)) {
    loop.base = event_base_new_plain();
    loop.tick = memory_require(evtimer_new(loop.base, on_tick, NULL));
    loop.before_writes = before_writes;
}

static void run_all(struct list *tasks) {
    for (struct list *link = NULL; (link = list_first(tasks));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        list_remove(link);
        task->run(task);
        loop_run_urgent_tasks();
    }
}

/* Tasks that the writes wake wait for the next turn, so that one busy stream cannot keep the loop. */
static void finish_turn(void) {
    loop_run_urgent_tasks();
    do {
        run_all(&loop.tasks);
        loop.before_writes();
    } while (list_first(&loop.tasks));
    run_all(&loop.writes);
}

void loop_run_urgent_tasks(void) {
    if (!list_first(&loop.urgent) || loop.is_in_urgent_turn)
        return;
    struct list tasks = {0};
    struct list writes = {0};
    list_append_all(&tasks, &loop.tasks);
    list_append_all(&writes, &loop.writes);
    loop.is_in_urgent_turn = true;
    while (list_first(&loop.urgent)) {
        list_append_all(&loop.tasks, &loop.urgent);
        finish_turn();
    }
    loop.is_in_urgent_turn = false;
    list_append_all(&tasks, &loop.tasks);
    list_append_all(&loop.tasks, &tasks);
    list_append_all(&loop.writes, &writes);
}

void loop_run_tasks(void) {
    do
        finish_turn();
    while (list_first(&loop.tasks));
}

void loop_run(void) {
    while (!loop.is_stopped) {
        loop.now = 0;
        if (event_base_loop(loop.base, EVLOOP_ONCE | (list_first(&loop.tasks) ? EVLOOP_NONBLOCK : 0)) != 0)
            loop_stop();
        finish_turn();
    }
}

void loop_stop(void) {
    loop.is_stopped = true;
}

void loop_free(void) {
    event_free(loop.tick);
    event_base_free(loop.base);
}

struct event_base *loop_base(void) {
    return loop.base;
}

uint64_t loop_now(void) {
    if (!loop.now)
        loop.now = clock_now();
    return loop.now;
}

void task_schedule(struct task *task) {
    list_append(&loop.tasks, &task->link);
}

void task_schedule_urgent(struct task *task) {
    list_append(&loop.urgent, &task->link);
}

void task_schedule_write(struct task *task) {
    if (!list_is_linked(&task->link))
        list_append(&loop.writes, &task->link);
}

void task_wait_in(struct list *waiters, struct task *task) {
    list_append(waiters, &task->link);
}

void tasks_wake(struct list *waiters) {
    list_each (link, waiters)
        list_append(&loop.tasks, link);
}

void task_cancel(struct task *task) {
    list_remove(&task->link);
}

void deadline_set(struct deadline *deadline, uint64_t milliseconds) {
    deadline->at = loop_now() + milliseconds;
    if (!list_is_linked(&deadline->link)) {
        list_append(&loop.deadlines, &deadline->link);
        keep_ticking();
    }
}

void deadline_cancel(struct deadline *deadline) {
    list_remove(&deadline->link);
}
