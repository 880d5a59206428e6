/* Answers the FUSE requests that open a file or folder, and that read, write, lock or close an open one. */
#pragma once

#include "netpolicy/gate/kernel.h"

void handle_requests_add(struct fuse_lowlevel_ops *operations);
/* Closes what the kernel still had open when the session ended. */
void handle_requests_close_all(void);
