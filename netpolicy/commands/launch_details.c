#include "netpolicy/commands/launch_details.h"

#include "base/buffer.h"
#include "base/system.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/* A segment holds this mark, the sandbox's id, the time of the launch, the folder and each word of the
 * command, with a NUL after each. Launchers of other releases may be running, so a new layout needs a new
 * mark. */
#define MARK "netpolicy launch 1\0"

enum {
    /* The execute bit means nothing to the kernel. It lets a reader skip other programs' segments. */
    SEGMENT_MODE = 0700,
    SEGMENT_LIMIT = 8 * 1024 * 1024, /* above the most that execve() takes */
};

static bool is_attached(const void *memory) {
    return (intptr_t)memory != -1;
}

void launch_details_publish(const char *id, char *const *command) {
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, SLICE(MARK));
    buffer_append_format(&text, "%s%c%" PRIu64 "%c%s%c", id, 0, clock_now(), 0, folder ? folder : "", 0);
    for (; *command; command++)
        buffer_append(&text, (struct slice){*command, strlen(*command) + 1});

    int segment = shmget(IPC_PRIVATE, buffer_length(&text), SEGMENT_MODE);
    if (segment < 0)
        return;
    void *memory = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL); /* Linux lets others attach it until the last process detaches */
    if (!is_attached(memory))
        return;
    madvise(memory, buffer_length(&text),
            MADV_DONTFORK); /* no child should keep it past the launcher's end */
    memcpy(memory, buffer_slice(&text).data, buffer_length(&text));
}

/* Returns the text after the mark, or "". It is a copy, since the owner could change the original. */
static struct slice copy_segment(struct arena *arena, int segment, size_t size) {
    const char *memory = shmat(segment, NULL, SHM_RDONLY);
    if (!is_attached(memory))
        return SLICE("");
    struct shmid_ds status; /* asked again, as the id may have passed to a smaller segment */
    struct slice text = {memory,
                         shmctl(segment, IPC_STAT, &status) == 0 && status.shm_segsz == size ? size : 0};
    struct slice copy = slice_take_prefix(&text, SLICE(MARK))
                            ? (struct slice){arena_copy(arena, text.data, text.length), text.length}
                            : SLICE("");
    shmdt(memory);
    return copy;
}

/* It includes the user, so that nobody can describe another's sandbox. The caller frees it. */
static char *make_key(uid_t user, struct slice id) {
    return memory_format("%u/%.*s", user, SLICE_ARGS(id));
}

static void parse(struct arena *arena, struct slice text, uid_t user, struct table *all) {
    AUTO_FREE char *key = make_key(user, slice_take_until(&text, 0));
    uint64_t started = 0;
    if (!slice_to_number(slice_take_until(&text, 0), clock_now(), &started) || !text.length)
        return;
    struct launch_details *details = arena_new(arena, sizeof *details);
    details->age_seconds = (clock_now() - started) / SECONDS;
    struct slice folder = slice_take_until(&text, 0);
    details->folder = folder.length ? folder.data : NULL;
    while (text.length)
        vector_push(arena, &details->command, slice_take_until(&text, 0).data);
    table_put(all, NULL, slice_of(key), details);
}

struct table launch_details_read_all(struct arena *arena) {
    struct table all = {0};
    struct shmid_ds unused;
    int last_index = shmctl(0, SHM_INFO, &unused);
    for (int index = 0; index <= last_index; index++) {
        struct shmid_ds status;
        int segment = shmctl(index, SHM_STAT, &status); /* fails for one that we may not read */
        if (segment >= 0 && status.shm_perm.mode == (SHM_DEST | SEGMENT_MODE) &&
            status.shm_segsz <= SEGMENT_LIMIT)
            parse(arena, copy_segment(arena, segment, status.shm_segsz), status.shm_perm.cuid, &all);
    }
    return all;
}

const struct launch_details *launch_details_find(const struct table *all,
                                                 const struct registration *sandbox) {
    AUTO_FREE char *key = make_key(sandbox->user, slice_of(sandbox->id));
    return table_get(all, NULL, slice_of(key));
}
