/* Files like .env usually hold keys, and are hidden. But a sandbox can read one that appears while it runs,
 * and has most often written it. Such a file is marked when the sandbox ends, and later sandboxes see it
 * until it changes. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

bool env_file_is_marked(int folder, const char *name);
bool env_file_was_marked(const char *path); /* even if the mark has lapsed */
bool env_file_mark(int folder, const char *name);
/* A stamp for the file's folder and name. A file with the place or the identity of one that the user had at
 * launch is never marked. */
const char *env_file_place(struct arena *arena, int folder, const char *name);
