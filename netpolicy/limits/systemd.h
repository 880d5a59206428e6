/* What the launcher asks of systemd, through busctl. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

bool systemd_is_running(void);
/* `group` is the folder of this process's own cgroup. */
bool systemd_has_delegated(struct arena *arena, const char *group);
/* Asks that this process be moved to a new, delegated scope, which happens a moment later. */
bool systemd_start_scope(struct arena *arena, const char *unit);
