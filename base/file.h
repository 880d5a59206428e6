/* Whole-file reading and writing, and paths. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/stat.h>
#include <sys/types.h>

/* These return false with errno set; EFBIG means more than `limit` bytes. */
bool descriptor_read(int descriptor, size_t limit, struct buffer *content);
bool descriptor_write(int descriptor, struct slice content);
bool descriptor_read_whole(int file,
                           struct buffer *content); /* without moving its position, which may be shared */
/* An anonymous file with this content, which nobody can change, positioned at its start; or -1. */
int descriptor_holding(struct slice content);

/* For a path that is read again and again, or by a library that would wait for ever on a pipe or a device.
 * One that is missing passes, and is left for the reader to report. */
bool file_require_regular(const char *path, struct error *error);
/* Appends the file to `content`. A pipe or a device must end within 10 s. */
bool file_read(const char *path, size_t limit, struct buffer *content, struct error *error);
/* The same, but a file that is not there is empty. A byte order mark is left out. */
bool file_read_optional_text(const char *path, size_t limit, struct buffer *content, struct error *error);
/* Creates or truncates the file, and writes in place. */
bool file_write(const char *path, mode_t mode, struct slice content, struct error *error);
/* Creates a file of mode 0600 that appears whole or not at all, and is on disk on return.
 * If one is there already, that one stays. */
bool file_publish(const char *path, struct slice content, struct error *error);

/* Like mkdir -p, for the folder itself or for the folder that holds `path`. */
bool folder_make(const char *path, mode_t mode, struct error *error);
bool folder_make_parent(const char *path, mode_t mode, struct error *error);
/* Makes a folder's own changes durable. */
bool folder_sync(const char *path, struct error *error);

const char *path_parent(struct arena *arena, const char *path);
const char *path_last_name(struct arena *arena, const char *path); /* as basename(1) gives it */
/* `path` if it is absolute, else below `base`; a NULL base is the working directory. */
const char *path_absolute(struct arena *arena, const char *base, const char *path);
/* The part of `path` below `folder` ("" or "/..."), or NULL if it is not there. Both are canonical. */
const char *path_below(const char *folder, const char *path);

/* An absolute path without "." and empty segments. Only the file system can resolve "..": unless
 * `takes_parents` says to go by the text, a path that has one gives NULL. */
const char *path_tidy(struct arena *arena, const char *absolute, bool takes_parents);
bool file_is_same(const struct stat *a, const struct stat *b);

/* As a shell would; NULL if there is none. */
const char *program_find(struct arena *arena, const char *name, const char *search_path);
/* Like file_publish(), but in place of any that is there. */
bool file_replace(const char *path, struct slice content, struct error *error);
/* The same, with the owner, group and mode of the file that it replaces. */
bool file_replace_alike(const char *path, struct slice content, struct error *error);
