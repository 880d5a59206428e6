/* Mounts over parts of a user's mount. */
#pragma once

#include "netpolicy/sandbox/plan.h"

void covers_add(struct arena *arena, struct mount *mount, struct cover cover);
/* Covers what a path of the host leads to, if that is in the mount but is not all of it. */
void covers_add_resolved(struct arena *arena, struct mount *mount, const char *path, enum cover_kind kind);
bool covers_have(const struct mount *mount, const char *path);

/* In the sandbox's first process: after each mount is attached, and then once at the end. */
bool covers_attach(const struct mount *mount, struct error *error);
bool covers_finish(struct error *error);
