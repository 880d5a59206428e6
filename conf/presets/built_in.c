#include "conf/presets/built_in.h"

const struct preset_file *preset_file_find(struct slice name) {
    for (size_t i = 0; i < preset_file_count; i++)
        if (slice_equals_any_case(name, slice_of(preset_files[i].name)))
            return &preset_files[i];
    return NULL;
}

const char *const *preset_names(struct arena *arena) {
    const char **names = arena_new(arena, (preset_file_count + 1) * sizeof *names);
    for (size_t i = 0; i < preset_file_count; i++)
        names[i] = preset_files[i].name;
    return names;
}
