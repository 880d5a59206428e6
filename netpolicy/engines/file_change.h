/* A change to a small text file, which is planned and shown before it is made. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A text of NULL means that there is no such file. */
struct file_change {
    const char *path;
    const char *before;
    const char *after;
    mode_t mode; /* for a new file; one that exists keeps its mode and owner */
};
typedef VECTOR(struct file_change) file_change_vector;

/* Starts a change that changes nothing yet. If the path is a link, the change is to the file behind it. */
bool file_change_begin(struct arena *arena, const char *path, mode_t mode, struct file_change *change,
                       struct error *error);
bool file_change_is_empty(const struct file_change *change);
/* Prints the lines that go and come. */
void file_change_show(const struct file_change *change);
/* Whole or not at all. It fails if the file no longer is as `before` has it. */
bool file_change_make(const struct file_change *change, struct error *error);
