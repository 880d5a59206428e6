/* A worker thread's event loop. Threads share nothing that changes, so each module keeps its state in
 * thread-local variables.
 *
 * One turn: read what the kernel has, run tasks, write the audit log, then write to sockets. Code that wants
 * another object to act schedules that object's task, so no callback runs inside another's. */
#pragma once

#include "base/list.h"
#include "base/system.h"

#include <event2/event.h>

struct task {
    struct list link;
    void (*run)(struct task *task);
};

/* A timeout that is accurate to a quarter of a second. Moving it costs a single store. */
struct deadline {
    struct list link;
    uint64_t at;
    void (*expire)(struct deadline *deadline);
};

/* `before_writes` runs in each turn before any socket is written. */
void loop_start(void (*before_writes)(void));
void loop_run(void); /* until loop_stop() */
void loop_stop(void);
void loop_run_tasks(void); /* until none is left */
/* Call this at the end of an event's callback that may have scheduled urgent tasks. Those may free any
 * object. */
void loop_run_urgent_tasks(void);
void loop_free(void);
struct event_base *loop_base(void);
uint64_t loop_now(void); /* clock_now(), read once a turn */

void task_schedule(struct task *task);
/* Schedules a task that frees memory. It gets a turn of its own, with the tasks and writes that it causes,
 * before the rest of this turn can allocate more. */
void task_schedule_urgent(struct task *task);
void task_schedule_write(struct task *task);
/* Parks the task until tasks_wake(). A task is in one list at a time, so this takes it out of any other. */
void task_wait_in(struct list *waiters, struct task *task);
void tasks_wake(struct list *waiters);
void task_cancel(struct task *task);

void deadline_set(struct deadline *deadline, uint64_t milliseconds);
void deadline_cancel(struct deadline *deadline);

/* An event base whose behaviour no environment variable changes. */
struct event_base *event_base_new_plain(void);
/* A persistent event, already added. */
struct event *event_watch(struct event_base *base, int descriptor, short what, event_callback_fn callback,
                          void *context);
void event_add_after(struct event *event, uint64_t milliseconds);
