/* Covers for paths that are known by name: those in the caller's home, and those that the caller hides. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* The caller's credential stores and agents' logins, as absolute paths that need not exist. */
string_vector hidden_credential_paths(struct arena *arena);
/* What is shown in place of one. Agents fail on a JSON file that is empty. */
struct slice hidden_stand_in(const char *path);

bool hidden_paths_cover(struct arena *arena, const struct mounts *mounts, const string_vector *hidden,
                        struct error *error);
