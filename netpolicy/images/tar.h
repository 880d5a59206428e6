/* Writes the headers of a POSIX tar archive (pax), as OCI layers have them. */
#pragma once

#include "base/buffer.h"

#include <sys/stat.h>
#include <tar.h>

struct tar_entry {
    char type;        /* REGTYPE and so on */
    const char *path; /* relative */
    const char *link; /* or NULL */
    struct stat status;
    struct slice records; /* from tar_add_record() */
};

void tar_add_record(struct buffer *records, const char *key, struct slice value);
/* A regular file's content must follow, and then tar_add_padding(). */
void tar_add_header(struct buffer *out, const struct tar_entry *entry);
void tar_add_padding(struct buffer *out, uint64_t size);
void tar_add_end(struct buffer *out);
