/* Where this process stands among the control groups, and how it gets the right to make some. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#define GROUP_PREFIX "netpolicy-"

bool hierarchy_is_unified(void);
/* This process's own group, not counting a move aside. `controller` is NULL for version 2. NULL if it has
 * none. */
const char *hierarchy_own_group(struct arena *arena, const char *controller);
bool group_write(const char *group, const char *file, const char *text); /* false with errno set */
/* Version 2: a group of ours in which children can use the controllers, such as "+memory +pids". This process
 * moves aside for that, if need be into a new scope of systemd's. NULL if there is none. */
const char *hierarchy_delegated_group(struct arena *arena, const char *id, const char *controllers,
                                      bool may_start_scope);
/* Undoes a move aside, once no sandbox needs it: until then no other process can join the group. */
void hierarchy_move_back(void);
