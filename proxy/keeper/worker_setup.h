/* Gives the worker what it needs to serve, since it can open almost nothing itself. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

/* Sends everything to a worker that has just started. Only its first loop serves `metrics`. */
void worker_setup_send_all(struct keeper *keeper, struct channel *first_loop);
/* These send one part again, after it has changed. */
void worker_setup_send_policy(struct keeper *keeper, bool only_grants_differ);
void worker_setup_send_audit_file(struct keeper *keeper);
void worker_setup_send_reload_state(struct keeper *keeper);
