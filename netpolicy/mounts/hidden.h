/* Covers for paths that are known by name: those in the caller's home, and those that the caller hides. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* Relative to the home folder. It ends with NULL. */
extern const char *const home_credential_paths[];
/* The same as absolute paths, which need not exist. */
string_vector hidden_credential_paths(struct arena *arena);

bool hidden_paths_cover(struct arena *arena, const struct mounts *mounts, const string_vector *hidden,
                        struct error *error);
