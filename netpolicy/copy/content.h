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

/* Only a regular file or a link. The caller closes the descriptor that is returned; -1 on error. */
int content_open(const int *tops, const char *path, struct content *content);
bool content_read(const struct content *content, struct buffer *out);
/* Of one type, with the same bytes. False too if either cannot be read. */
bool content_equals(const struct content *a, const struct content *b);
/* The same, and alike in whether they can be run, which is all that counts of a mode. */
bool content_matches(const struct content *a, const struct content *b);
/* Into an empty file. It shares the blocks where the file system can, and keeps holes. */
bool content_write(const struct content *content, int file);
/* Makes a file or a link that is not there yet, with this mode less the umask. */
bool content_create(const struct content *content, int folder, const char *name);
/* The same from another file, whose times it gets too. */
bool content_duplicate(const int *tops, const char *path, int folder, const char *name);
