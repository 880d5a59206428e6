/* Where copies are kept, and who may use one. */
#pragma once

#include "netpolicy/copy/copy.h"

enum store_access {
    STORE_READ,   /* takes the lock if it is free */
    STORE_WRITE,  /* takes the lock */
    STORE_CREATE, /* takes the lock, and begins a copy with no folders if there is none */
};

/* Returns the names of the kept copies, and removes any that were left half made or half removed. */
string_vector store_list(struct arena *arena);

/* Reads the record. From here on we act as the copy's owner. */
bool store_open(struct copy *copy, const char *name, enum store_access access, struct error *error);
/* A reader calls this once it has all that it needs, so that waiting on a pager blocks no other command. */
void store_unlock(struct copy *copy);
/* Makes the folders of a new copy, whose `owner` and `folders` must be set. Other commands see the copy only
 * after store_publish(). */
bool store_prepare(struct copy *copy, struct error *error);
bool store_publish(struct copy *copy, struct error *error);
/* The copy is gone at once, though the files of a large one are removed in the background. */
bool store_remove(struct copy *copy, struct error *error);

/* Starts a process that syncs the copy to disk, after a few seconds or when the returned descriptor is
 * closed. */
int store_flush_later(struct copy *copy);
/* False if the machine went down before the copy was synced. Files may then look deleted or emptied that
 * never were. */
bool store_is_intact(struct copy *copy);
/* Forks a process that outlives us and our terminal, and holds only these descriptors. */
pid_t store_detach(const int *kept, size_t count);
