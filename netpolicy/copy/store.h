/* Where copies are kept, and who may use one. */
#pragma once

#include "netpolicy/copy/copy.h"

enum store_access {
    STORE_READ,   /* takes the lock if it is free */
    STORE_WRITE,  /* takes the lock */
    STORE_CREATE, /* the same, and if there is no such copy, begins one: it then has no folders */
};

/* Also clears away what was left half made or half removed. */
string_vector store_list(struct arena *arena);

/* Reads the record. From here on we act as the copy's owner. */
bool store_open(struct copy *copy, const char *name, enum store_access access, struct error *error);
/* For a reader that has all it needs, and may now wait long on a pager. */
void store_unlock(struct copy *copy);
/* For a new copy whose owner and folders are set. It counts only once it is published. */
bool store_prepare(struct copy *copy, struct error *error);
bool store_publish(struct copy *copy, struct error *error);
/* It is gone at once, though the space of a large one comes back a little later. */
bool store_remove(struct copy *copy, struct error *error);

/* Starts a process that has the copy written to disk, soon or when the returned descriptor is closed. */
int store_flush_later(struct copy *copy);
/* False if the machine went down before that: files may then look deleted or emptied that never were. */
bool store_is_intact(struct copy *copy);
/* Forks a process that outlives us and our terminal, and holds only these descriptors. */
pid_t store_detach(const int *kept, size_t count);
