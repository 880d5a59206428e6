#include "netpolicy/gate/locks.h"

#include "base/file.h"
#include "netpolicy/gate/drafts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct lock {
    struct list link;
    const struct gated_folder *folder;
    char *below;
    int file; /* keeps its inode number from being used again */
};

static struct lock *find(const struct gate_place *place) {
    return table_get(&place->gate->locks_by_path, NULL, slice_of(place->path));
}

void lock_forget(const struct gate_place *place) {
    struct lock *lock = find(place);
    if (!lock)
        return;
    draft_withdraw(draft_find(place));
    table_remove(&place->gate->locks_by_path, NULL, slice_of(place->path));
    list_remove(&lock->link);
    close(lock->file);
    free(lock->below);
    free(lock);
}

int lock_take(const struct gate_place *place, mode_t mode) {
    int file = place_open(place, O_RDWR | O_CREAT | O_EXCL, mode);
    if (file < 0)
        return errno;
    lock_forget(place);
    struct lock *lock = memory_new(sizeof *lock);
    *lock = (struct lock){.folder = place->folder, .below = memory_format("%s", place->below), .file = file};
    table_put(&place->gate->locks_by_path, NULL, slice_of(place->path), lock);
    list_append(&place->gate->locks, &lock->link);
    return 0;
}

int lock_file(const struct gate_place *place) {
    const struct lock *lock = find(place);
    struct stat held;
    struct stat there;
    if (lock && fstat(lock->file, &held) == 0 && place_status(place, &there) == 0 &&
        file_is_same(&held, &there))
        return lock->file;
    lock_forget(place);
    return -1;
}

/* Locks that the sandbox left would stop the host's git until someone removed them by hand. */
void locks_remove_all(struct gate *gate) {
    list_each (link, &gate->locks) {
        const struct lock *lock = CONTAINER_OF(link, struct lock, link);
        struct gate_place place;
        place_find(&place, gate, lock->folder, lock->below);
        if (lock_file(&place) >= 0 && place_remove(&place, 0) == 0)
            notices_add(&gate->notices, NOTICE_CHANGED, place.path,
                        "removed, since the sandbox ended while it held this lock");
        lock_forget(&place);
    }
}
