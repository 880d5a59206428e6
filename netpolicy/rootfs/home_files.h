/* Generated files that programs look for in the home folder, such as a placeholder for a login. Several
 * sandboxes may share that folder, each with other content. So the content lies in the sandbox's own root,
 * and the home folder gets only a link to it. */
#pragma once

#include "base/error.h"
#include "conf/model/policy.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"

/* Where a generated file is written. A path in the home folder starts with "~/"; any other stays. */
const char *home_files_place(struct arena *arena, const char *path);
/* Looks from the host at what the user's mounts have in those places, to say what will be covered and to
 * refuse what is in the way. It takes the files with their "~/". */
bool home_files_check(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                      struct notices *notices, struct error *error);
/* Opens the folder of `below`, a path relative to the home folder, or returns -1. Missing folders are made
 * with `mode`, unless that is 0. A kept home may have anything from an earlier sandbox, so no link in it is
 * followed. */
int home_open_parent(const char *home, const char *below, mode_t mode);
/* Call it once the user's mounts are attached. */
bool home_files_link(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                     struct error *error);
