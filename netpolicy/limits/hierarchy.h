/* Where this process stands among the control groups, and how it gets the right to make some. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#define GROUP_PREFIX "netpolicy-"

bool hierarchy_is_unified(void);
/* The group in which this process started, even if it has since moved to a leaf below. `controller` is NULL
 * for version 2. It returns NULL if there is no such group. */
const char *hierarchy_own_group(struct arena *arena, const char *controller);
bool group_write(const char *group, const char *file, const char *text); /* false with errno set */
/* For version 2, returns a group of ours whose children can use the controllers, such as "+memory +pids", or
 * NULL. To make that possible this process moves to a leaf below the group, if need be in a new systemd
 * scope. */
const char *hierarchy_delegated_group(struct arena *arena, const char *id, const char *controllers,
                                      bool may_start_scope);
/* Moves back out of the leaf, once no sandbox needs the controllers. Until then no other process can join the
 * group. */
void hierarchy_move_back(void);
