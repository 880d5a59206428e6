/* A copy of a system file for the worker. Landlock could let it read the file, but not one that replaces it.
 */
#pragma once

#include <sys/stat.h>

struct file_copy {
    const char *path;
    int descriptor; /* -1 on error */
    struct stat original;
};

struct file_copy file_copy_new(const char *path);
void file_copy_refresh(struct file_copy *copy); /* a file that is missing counts as empty */
