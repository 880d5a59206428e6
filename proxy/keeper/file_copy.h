/* A copy of a system file, such as /etc/hosts, that the keeper keeps current for the worker. A Landlock rule
 * could let the worker read the file itself, but not a new file that replaces it. */
#pragma once

#include <sys/stat.h>

struct file_copy {
    const char *path;
    int descriptor; /* -1 on error */
    struct stat original;
    enum {
        FILE_COPY_NEW,
        FILE_COPY_WHOLE,
        FILE_COPY_FAILED
    } state;
};

struct file_copy file_copy_new(const char *path);
/* A missing file counts as empty. One that cannot be read is reported once, and tried again at each call;
 * until then the copy stays as it is. */
void file_copy_refresh(struct file_copy *copy);
