/* Work in folders that a sandbox controls: by descriptor, one name at a time, and never through a link. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

#include <dirent.h>
#include <sys/stat.h>

struct entry {
    const char *name;
    unsigned char type; /* DT_DIR and so on */
    bool is_skipped;    /* a visitor sets this to keep a walk out of it */
};
typedef VECTOR(struct entry) entry_vector;

struct folder {
    int descriptor;
    const char *path; /* below the start of the walk: "" or "/a/b" */
    entry_vector entries;
    struct arena *arena; /* of the entries */
    void *inherited;     /* the visitor's own; starts as the parent's */
};

/* These return -1 or false with errno set. */
int folder_open(int parent, const char *name);
/* `path` is "" or "/a/b". No part of it may be a link or lead out of `top`. */
int folder_open_below(int top, const char *path, int flags, mode_t mode);
/* Only a regular file. */
bool folder_read_file(int folder, const char *name, size_t limit, struct buffer *content);
bool folder_load_file(int folder, const char *name, size_t limit, struct buffer *content,
                      struct stat *status);

/* Whether it is a regular file with just this content. */
bool folder_file_equals(int folder, const char *name, struct slice expected);
bool folder_has(int folder, const char *name);
void folder_remove(int parent, const char *name); /* with all that is in it */

/* False if it could not be read to its end; `entries` then has what was read. */
bool folder_read(struct arena *arena, int folder, entry_vector *entries);
entry_vector folder_list(struct arena *arena, int folder);                 /* where a part will do */
struct entry *entries_find(const entry_vector *entries, const char *name); /* or NULL */

typedef void folder_visitor(struct folder *folder, void *context);
/* Outer folders first. One that its owner has locked is opened for the while, since a sandbox could lock it
 * to hide something. False if some folder could not be read to its end. */
bool folder_walk(int parent, const char *name, folder_visitor *visit, void *context);
