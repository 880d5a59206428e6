/* The gate's process. It can touch only the folders that it stands in front of, and can start no program. */
#pragma once

/* `mount` is the number by which the facts name the mount. */
_Noreturn void gate_run(unsigned mount);
