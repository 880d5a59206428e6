/* The files of conf/presets/, which the build turns into this table. */
#pragma once

#include <stddef.h>

struct preset_file {
    const char *name;
    const char *text;
};

extern const struct preset_file preset_files[];
extern const size_t preset_file_count;
