/* Answers the FUSE requests that look up, describe, make, remove or rename a path. */
#pragma once

#include "netpolicy/gate/kernel.h"

void path_requests_add(struct fuse_lowlevel_ops *operations);
