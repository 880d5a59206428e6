/* Writes the stream of record.h. It follows no link, so the tree may be changed under it by someone else. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/stat.h>

struct packing {
    int output;
    /* May be NULL. Says why an open file or folder must be left out, or gives NULL. */
    const char *(*objection)(void *context, const char *path, int opened, const struct stat *status);
    void *context;
    struct error *error;
    bool is_unheard; /* it failed because the reader has gone, which will have its own reason */

    struct buffer path;
    struct buffer pending;
};

/* `path` is how messages and `objection` name the item. What is left out is logged. */
bool archive_pack(struct packing *packing, int folder, const char *name, const char *path);
/* As one file, to the end of `input`. */
bool archive_pack_bytes(struct packing *packing, int input, const char *path);
