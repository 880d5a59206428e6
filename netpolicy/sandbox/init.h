/* Process 1 of a sandbox: starts the command, passes signals on, reaps orphans and keeps the time limit. When
 * it exits, the kernel ends every other process in the sandbox. */
#pragma once

#include "netpolicy/runtimes/orders.h"

_Noreturn void init_run(const char *orders_path); /* NULL unless it is a guest */
