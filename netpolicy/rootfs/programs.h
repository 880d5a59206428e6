/* Finding programs, and what they need in order to start. Functions that return text may return NULL. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/mounts/mount.h"

/* What a script's #! line names. Both are NULL for any other file. */
struct interpreter {
    const char *path;
    const char *name; /* what `env` is to look up, if `path` is that */
};

struct interpreter program_interpreter(struct arena *arena, const char *path);
bool program_is_compiled(const char *path);
const char *program_loader(struct arena *arena, const char *path); /* of a dynamically linked one */
/* The missing file that keeps a program from starting: the program, a link's target, an interpreter or a
 * loader. */
const char *program_missing_part(struct arena *arena, const char *path);
const char *program_installation(struct arena *arena, const char *program); /* the folder to mount */
/* Where the caller's rustup keeps its toolchains, apart from the programs that start them; or NULL. */
const char *program_rustup_home(struct arena *arena);
/* Appends " --ro FOLDER". */
void program_append_mount(struct buffer *flags, const char *folder);

/* For a command that was not found in the sandbox: a sentence with the flags that would mount it. */
const char *programs_advise(struct arena *arena, const struct mounts *mounts, const char *name);
