/* Git's lock files. The sandbox takes the real one, so the two sides exclude each other. It can write, rename
 * or remove only one that it took itself: the host's git puts its own in place unseen. */
#pragma once

#include "netpolicy/gate/place.h"

int lock_take(const struct gate_place *place, mode_t mode);
/* The real file, open for reading and writing; -1 unless the sandbox holds the lock. */
int lock_file(const struct gate_place *place);
/* After the file was renamed or removed. */
void lock_forget(const struct gate_place *place);
void locks_remove_all(struct gate *gate);
