/* The files in /etc that are just as their package shipped them, and so hold nothing of this machine's.
 * Finding them takes longer than a launch, so copies are kept until a package changes. A copy also stays
 * harmless when a token is later written into its original. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* In the launcher. Without dpkg, or a place for the copies, the sandbox goes without them. Returns a
 * descriptor that keeps the copies from being removed, or -1. */
int packaged_add_mount(struct arena *arena, struct mounts *mounts);
/* In the sandbox's first process, once all is mounted: links to each one that /etc lacks. */
bool packaged_make_links(struct arena *arena, struct error *error);
