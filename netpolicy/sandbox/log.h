/* What the processes of a staying sandbox say once nobody watches their standard error. It goes to a file in
 * memory, and each line is shown once: by `start`, by the next command, by `kill`, or after the end by
 * `list`. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct log {
    int file; /* -1 for a sandbox that has its caller's standard error */
    uint64_t shown;
    bool is_taken; /* a visitor will show the rest */
};

bool log_open(struct log *log, struct error *error);
/* Appends whole lines that have not been shown, at most about `most` bytes of them. */
void log_take(struct log *log, size_t most, struct buffer *lines);
/* Asks the launcher at a door for its log, whose rest the caller is then to show. `log` stays as it is if the
 * sandbox has none. */
void log_take_over(int door, struct log *log);
/* Writes all that has not been shown to standard error. */
void log_show(struct log *log);

/* When the sandbox has ended: keeps what has not been shown, if there is any, in the user's state folder. */
void log_leave(struct log *log, const char *id, const char *name);
/* Shows and removes what was left by the sandboxes with this id or name, or with NULL by all. */
void log_show_left(const char *id_or_name);
