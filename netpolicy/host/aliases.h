/* The other paths under which bind mounts show a file. */
#pragma once

#include "base/error.h"

struct mount_point {
    const char *device;
    const char *root; /* the part of the device's file system that it shows */
    const char *path;
};

typedef VECTOR(struct mount_point) mount_table;

bool mount_table_read(struct arena *arena, mount_table *table, struct error *error);
/* `path` is canonical, and need not exist. For a folder, the result includes the mounts of anything inside
 * it. */
string_vector mount_table_aliases(const mount_table *table, struct arena *arena, const char *path);
