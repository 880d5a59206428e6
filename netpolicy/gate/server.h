/* Serves the gate over FUSE. */
#pragma once

#include "base/error.h"
#include "netpolicy/gate/gate.h"

/* Until `sandbox`, a descriptor of its first process, says that it has ended. Takes the mounted device. */
bool server_run(struct gate *gate, int device, int sandbox, struct error *error);
