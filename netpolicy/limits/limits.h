/* The limits in force: those that were asked for, and the defaults. */
#pragma once

#include "conf/model/sandbox_settings.h"

/* These return 0 for no limit. */
uint64_t limits_get(const struct sandbox_settings *settings, enum amount which);
uint64_t limits_private_folder_size(const struct sandbox_settings *settings);
bool limits_was_asked(const struct sandbox_settings *settings, enum amount which);
uint64_t limits_root_size(const struct sandbox_settings *settings); /* of an image's writable layer */
char *limits_tmpfs_options(const char *mode, uint64_t size);        /* the caller frees them */
