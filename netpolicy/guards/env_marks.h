/* Files like .env, which usually hold keys. One that appears while a sandbox runs is that sandbox's to read
 * in any case, and most often its own work. It is marked when the sandbox ends, and stays in view until it
 * changes. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

bool env_file_is_marked(int folder, const char *name);
bool env_file_mark(int folder, const char *name);
/* What keeps a file of the user's from being marked: its identity, and its place. */
const char *env_file_place(struct arena *arena, int folder, const char *name);
