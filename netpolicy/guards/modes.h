/* A setuid file in a writable mount would be one on the host. A package that has such a file must install all
 * the same, and a filter cannot change an argument or tell the mounts apart. So a sandbox that has both an
 * image and a writable mount asks the watcher, which sets the mode without the setuid and setgid bits. */
#pragma once

#include "netpolicy/guards/held_calls.h"

bool modes_is_change(const struct held_call *call);
/* Returns 0 or an errno. `processes` is the /proc in which the caller and this process have their ids. */
int modes_change(const struct held_call *call, int processes);
