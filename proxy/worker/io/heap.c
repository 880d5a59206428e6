#include "proxy/worker/io/heap.h"

#include "proxy/common/event/loop.h"
#include "proxy/worker/io/budget.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    /* Read buffers come and go with every read. They must be reused, not returned to the kernel. */
    MAPPING_THRESHOLD = 2 * 1024 * 1024,
    TRIM_THRESHOLD = 4 * 1024 * 1024,
    SPARE_DIVISOR = 16, /* near the limit, malloc may keep this part of it unused */
    LEAST_GAIN = 4 * 1024 * 1024,
    DELAY_MS = 1 * SECONDS, /* so that memory which is about to be used again is not faulted in anew */
};

static void trim(struct task *task);
static void trim_if_shrunk(struct deadline *deadline);

static unsigned loop_count = 1;
/* What all loops held at the last trim, and all that they have taken since, which may be on fresh pages. */
static atomic_size_t touched;

static _Thread_local struct {
    size_t limit;
    size_t used;
    size_t peak;
    struct task task;
    struct deadline deadline;
} heap = {.task.run = trim, .deadline.expire = trim_if_shrunk};

void heap_configure(unsigned loops) {
    loop_count = loops;
    mallopt(M_MMAP_THRESHOLD, MAPPING_THRESHOLD);
}

void heap_set_limit(size_t bytes) {
    heap.limit = bytes;
    /* malloc_trim() leaves the top of a thread's heap to this threshold. */
    mallopt(M_TRIM_THRESHOLD, (int)MIN(bytes / SPARE_DIVISOR / loop_count, TRIM_THRESHOLD));
}

static bool has_shrunk(void) {
    return heap.peak >= heap.used + heap.used / 2 + LEAST_GAIN;
}

static void trim(struct task *task) {
    touched = budgets_total();
    malloc_trim(0);
    heap.peak = heap.used;
}

static void trim_if_shrunk(struct deadline *deadline) {
    if (has_shrunk())
        trim(&heap.task);
}

void heap_note_use(size_t bytes) {
    size_t allowed = MAX(heap.limit / 4 * 3, budgets_total() + heap.limit / SPARE_DIVISOR);
    if (bytes > heap.used)
        touched += bytes - heap.used;
    if (touched > allowed)
        task_schedule_urgent(&heap.task);
    heap.used = bytes;
    heap.peak = MAX(bytes, heap.peak);
    if (has_shrunk() && !list_is_linked(&heap.deadline.link))
        deadline_set(&heap.deadline, DELAY_MS);
}
