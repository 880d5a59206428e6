/* Covers for paths that are known by name: those in the caller's home, and those that the caller hides. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* Relative to the home folder. It ends with NULL. */
extern const char *const home_credential_paths[];

bool hidden_paths_cover(struct arena *arena, const struct mounts *mounts, const string_vector *hidden,
                        struct error *error);
