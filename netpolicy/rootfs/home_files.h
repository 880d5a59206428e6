/* Generated files that programs look for in the home folder, such as a placeholder for a login. Several
 * sandboxes may share that folder, each with other content. So the content lies in the sandbox's own root,
 * and the home folder gets only a link to it. */
#pragma once

#include "base/error.h"
#include "conf/model/policy.h"
#include "netpolicy/mounts/mount.h"

/* Where a generated file is written. A path in the home folder starts with "~/"; any other stays. */
const char *home_files_place(struct arena *arena, const char *path);
/* Call it once the user's mounts are attached. */
bool home_files_link(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                     struct error *error);
