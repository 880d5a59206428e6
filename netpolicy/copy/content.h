/* The bytes of a file or the text of a link, wherever they are stored. Failures leave errno set. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/copy/tree.h"

enum {
    CONTENT_TEXT_LIMIT = 8 * 1024 * 1024 /* a larger file is neither merged nor shown */
};

struct content {
    int file; /* borrowed; -1 if the bytes were not kept */
    uint64_t offset;
    uint64_t size;
    uint64_t mode; /* 0 if there is no such file */
};

/* Opens a regular file or a link. It returns a descriptor for the caller to close, or -1 on error. */
int content_open(const int *tops, const char *path, struct content *content);
bool content_read(const struct content *content, struct buffer *out);
/* Whether both are of one type and have the same bytes. It is false if either cannot be read. */
bool content_equals(const struct content *a, const struct content *b);
/* Like content_equals(), but the executable bit must agree too. No other permission counts. */
bool content_matches(const struct content *a, const struct content *b);
/* Writes into an empty file. It shares the blocks where the file system can, and keeps holes. */
bool content_write(const struct content *content, int file);
/* Makes a file or a link that is not there yet, with this mode less the umask. */
bool content_create(const struct content *content, int folder, const char *name);
/* Like content_create(), with the content and the times of the file at `path`. */
bool content_duplicate(const int *tops, const char *path, int folder, const char *name);
