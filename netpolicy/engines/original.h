/* What a settings file was before its first runtime was added. Taking the last one out leaves an empty
 * `runtimes`, and only this record knows whether that, or the file itself, was there before. */
#pragma once

#include "netpolicy/engines/file_change.h"

/* `emptied` has the text that taking the runtime out again would leave as `before`, and the original as
 * `after`. A later record replaces an earlier one. */
bool original_save(struct arena *arena, const struct file_change *emptied, struct error *error);
/* If the record is of this path and this `before`, it sets `after` to the original. */
void original_recall(struct arena *arena, struct file_change *emptied);
void original_forget(struct arena *arena);
