/* Finding programs, and what they need in order to start. Functions that return text may return NULL. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/mounts/mount.h"

const char *program_loader(struct arena *arena, const char *path); /* of a dynamically linked one */
/* The file for want of which it cannot start: itself, a link's target, an interpreter or a loader. */
const char *program_missing_part(struct arena *arena, const char *path);
const char *program_installation(struct arena *arena, const char *program); /* the folder to mount for it */
/* Where the caller's rustup keeps its toolchains, apart from the programs that start them; or NULL. */
const char *program_rustup_home(struct arena *arena);
/* In the launcher. That folder, if the programs in this one need it and it is not mounted; or NULL. */
const char *program_toolchains(struct arena *arena, const struct mounts *mounts, const char *folder);
/* Appends " --ro FOLDER", unless the folder is NULL. */
void program_append_mount(struct buffer *flags, const char *folder);

/* After the command was not found: the flags that would bring it in. */
const char *programs_advise(struct arena *arena, const struct mounts *mounts, const char *name);
