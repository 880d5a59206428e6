/* Opening, listing and removing what is in a folder, relative to its descriptor. Unless a function says
 * otherwise, it follows no link in the last part of a name. Failures return -1 or false with errno set. */
#pragma once

#include "base/buffer.h"

#include <dirent.h>
#include <sys/stat.h>

struct entry {
    const char *name;
    unsigned char type; /* DT_DIR and so on */
    bool is_skipped;    /* a visitor sets this to keep folder_walk() out of a subfolder */
};
typedef VECTOR(struct entry) entry_vector;

int folder_open(int parent, const char *name);
/* `path` is "" or "/a/b". No part of it may be a link or lead out of `top`. */
int folder_open_below(int top, const char *path, int flags, mode_t mode);
/* Opens the folder that holds `below`, a relative path, through no link. Missing folders are made with
 * `mode`, unless that is 0. */
int folder_open_parent(int top, const char *below, mode_t mode);

/* These two append the content of a regular file, and fail for any other kind. */
bool folder_read_file(int folder, const char *name, size_t limit, struct buffer *content);
bool folder_load_file(int folder, const char *name, size_t limit, struct buffer *content,
                      struct stat *status);
/* Whether `name` is a regular file with exactly this content. */
bool folder_file_equals(int folder, const char *name, struct slice expected);
bool folder_has(int folder, const char *name);
/* Removes a file, or a folder with all that is in it at any depth. What cannot be removed stays. */
void folder_remove(int parent, const char *name);

/* Adds the folder's entries, without "." and "..". After a failure, `entries` has those that were read. */
bool folder_read(struct arena *arena, int folder, entry_vector *entries);
/* The same for the folder at a path, which may be a link. */
bool folder_read_path(struct arena *arena, const char *path, entry_vector *entries);
/* For callers that can do with the entries that could be read. */
entry_vector folder_list(struct arena *arena, int folder);
struct entry *entries_find(const entry_vector *entries, const char *name); /* or NULL */
void entries_sort(entry_vector *entries);                                  /* by the bytes of their names */
