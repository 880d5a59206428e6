/* The YAML files of this folder. cmake/embed_folder.cmake generates the table. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct preset_file {
    const char *name;
    const char *text;
};

extern const struct preset_file preset_files[];
extern const size_t preset_file_count;

/* The file with this name, in any letter case; or NULL. */
const struct preset_file *preset_file_find(struct slice name);
/* The list ends with NULL. */
const char *const *preset_names(struct arena *arena);
