/* Git's lock files. The sandbox takes the real lock file, so git inside and git outside exclude each other.
 * It can write, rename or remove only a lock that it took itself, since git outside renames its own lock into
 * place without the gate judging the content. */
#pragma once

#include "netpolicy/gate/place.h"

int lock_take(const struct gate_place *place, mode_t mode);
/* The real file, open for reading and writing; -1 unless the sandbox holds the lock. */
int lock_file(const struct gate_place *place);
/* Call this after the lock file was renamed or removed. */
void lock_forget(const struct gate_place *place);
void locks_remove_all(struct gate *gate);
