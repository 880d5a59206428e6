/* The files in /etc that are just as their package shipped them, and so hold nothing of this machine's.
 * Finding them takes longer than a launch, so copies are kept until a package changes. A copy also stays
 * harmless when a token is later written into its original. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* The launcher calls this. Without dpkg, or a place for the copies, the sandbox goes without them. It returns
 * a descriptor that keeps the copies from being removed, or -1. */
int packaged_add_mount(struct arena *arena, struct mounts *mounts);
/* Links each copy that /etc lacks into it. The sandbox's first process calls this once everything is mounted.
 */
bool packaged_make_links(struct arena *arena, struct error *error);
