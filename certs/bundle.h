/* The system's trusted roots, and the bundle that a sandbox gets. Needs no OpenSSL. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    BUNDLE_SIZE_LIMIT = 16 * 1024 * 1024
};

/* Where distributions keep their bundle; Debian's comes first. */
extern const char *const bundle_paths[];
extern const size_t bundle_path_count;

/* The first of those that this machine has, or NULL. */
const char *bundle_find_system(void);
/* Appends the system's roots, ready for ours to follow: most clients can replace their roots, not add one. */
bool bundle_begin(struct buffer *bundle, struct error *error);
