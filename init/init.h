/* Process 1 of a sandbox. It is a static program, so that it runs on any root, even an empty one. When it
 * exits, the kernel ends every other process in the sandbox. */
#pragma once

/* Runs the command that the orders name, and returns its exit status. `orders_path` is NULL except in a
 * gVisor guest. */
int init_run(const char *orders_path);
