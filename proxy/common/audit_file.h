/* The audit log's file, which may be a pipe or a terminal. Nothing here waits for ever on its reader. */
#pragma once

#include "base/error.h"
#include "base/json_writer.h"
#include "base/slice.h"

/* Opens the file for appending, or returns -1. With `may_wait`, a pipe's reader has half a second to
 * appear. */
int audit_file_open(const char *path, bool may_wait, struct error *error);
/* Returns how much was written. If that is not all, errno says why. A reader that has fallen behind gets two
 * seconds to make room, unless the last write failed too. */
size_t audit_file_write(int log, struct slice text, bool was_failing);

/* Writes the present time as the value of a line's "time". */
void audit_write_time(struct json_writer *json);
