#include "proxy/common/event/loop.h"
#include "tests/unit/support.h"

static struct buffer order;

struct step {
    struct task task;
    char letter;
    struct step *urgent;
    struct step *next;
    struct step *write;
    struct step *cancelled;
};

static void run(struct task *task) {
    const struct step *step = CONTAINER_OF(task, struct step, task);
    buffer_append_byte(&order, step->letter);
    if (step->urgent)
        task_schedule_urgent(&step->urgent->task);
    if (step->next)
        task_schedule(&step->next->task);
    if (step->write)
        task_schedule_write(&step->write->task);
    if (step->cancelled)
        task_cancel(&step->cancelled->task);
}

static void before_writes(void) {
    buffer_append_byte(&order, '|');
}

Test(loop, an_urgent_task_and_all_that_it_causes_go_before_the_rest_of_the_turn) {
    struct step second = {.task.run = run, .letter = 'b'};
    struct step dropped = {.task.run = run, .letter = 'c'};
    struct step output = {.task.run = run, .letter = 'w'};
    struct step woken = {.task.run = run, .letter = 'd'};
    struct step freeing = {.task.run = run, .letter = 'F', .next = &woken};
    struct step closing = {.task.run = run, .letter = 'C', .write = &freeing, .cancelled = &dropped};
    struct step evicted = {.task.run = run, .letter = 'E', .next = &closing};
    struct step first = {.task.run = run, .letter = 'a', .urgent = &evicted, .write = &output};
    loop_start(before_writes);
    task_schedule(&first.task);
    task_schedule(&second.task);
    task_schedule(&dropped.task);
    loop_run_tasks();
    assert_slice(buffer_slice(&order), "aEC|Fbd|w");
    loop_free();
    buffer_free(&order);
}
