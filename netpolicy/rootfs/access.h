/* The Landlock rules of a sandbox. They enforce again what its mounts allow, and enforce sandbox.commands. */
#pragma once

#include "netpolicy/rootfs/root.h"

/* In the sandbox's first process, once its root is built. Leaves -1 if the kernel has no Landlock. */
bool access_rules_make(const struct root *root, int *rules, struct error *error);
