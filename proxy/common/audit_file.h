/* The audit log's file, which may be a pipe or a terminal. Nothing here waits for ever on its reader. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* For appending; -1 on error. If it `may_wait`, a pipe's reader has half a second to come. */
int audit_file_open(const char *path, bool may_wait, struct error *error);
/* Returns how much was written; errno says why that is not all. A reader that has fallen behind is given a
 * moment, unless the last write failed too. */
size_t audit_file_write(int log, struct slice text, bool was_failing);
