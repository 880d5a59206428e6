/* gVisor's kernel, as the init around it sees it. */
#pragma once

#include <stdbool.h>

/* The kernel hands the signal to the guest's init or, with a terminal, to the foreground group. False, with
 * nothing sent, while it is starting: the signal would then stop or kill the kernel itself. */
bool guest_kernel_signal(int number);
