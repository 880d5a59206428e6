/* The audit log's file, which may be a pipe or a terminal. Nothing here waits for ever on its reader. */
#pragma once

#include "base/error.h"
#include "base/json_writer.h"
#include "base/slice.h"

enum {
    AUDIT_BACKLOG_LIMIT = 4 * 1024 * 1024, /* of lines that wait for a log that cannot be written */
};

/* One thread's hold on the log. */
struct audit_file {
    int descriptor;
    bool is_stream;      /* a pipe, socket or terminal */
    bool is_failing;     /* the last flush left lines behind */
    struct buffer lines; /* whole ones, which are still to be written */
    size_t begun;        /* how much of the first has gone out */
};

/* Opens the file for appending, or standard output for AUDIT_TO_OUTPUT, or returns -1. With `may_wait`, a
 * pipe's reader has half a second to appear. */
int audit_file_open(const char *path, bool may_wait, struct error *error);
/* Takes the descriptor in place of the last one. Lines that wait will go to it. */
void audit_file_use(struct audit_file *file, int descriptor);
/* Writes the lines that wait, so that no other thread's or process's come into the middle of one. If some
 * are left, errno says why. A reader that has fallen behind gets two seconds to make room, unless the last
 * flush failed too. */
bool audit_file_flush(struct audit_file *file);
void audit_file_close(struct audit_file *file);

static inline bool audit_file_is_full(const struct audit_file *file) {
    return file->is_failing && buffer_length(&file->lines) > AUDIT_BACKLOG_LIMIT;
}

/* Writes the present time as the value of a line's "time". */
void audit_write_time(struct json_writer *json);
