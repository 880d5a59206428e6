/* Files like .env usually hold keys, and are hidden. But a sandbox can read one that appears while it runs,
 * and has most often written it. Such a file is marked when the sandbox ends, and later sandboxes see it
 * until it changes. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"
#include "netpolicy/records/facts.h"

bool env_file_is_marked(int folder, const char *name);
bool env_file_was_marked(const char *path); /* even if the mark has lapsed */
bool env_file_mark(int folder, const char *name);
/* Whether the run with these facts hid this very file. The path alone does not tell, since a sandbox can put
 * its own file there once the folder is renamed or the file is removed. */
bool env_file_was_hidden(const fact_vector *facts, const char *path);
/* A stamp for the file's folder and name. A file with the place or the identity of one that the user had at
 * launch is never marked. */
const char *env_file_place(struct arena *arena, int folder, const char *name);
