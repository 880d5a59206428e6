/* Runs a command in a running sandbox as if it were our own: with our standard streams, terminal and signals.
 */
#pragma once

#include "netpolicy/client/execution.h"

/* Fills in the request's streams and terminal, and returns when the command has ended. False if it could not
 * be sent. */
bool foreground_run(struct execution *execution, struct execution_request *request, bool is_captured,
                    struct error *error);
