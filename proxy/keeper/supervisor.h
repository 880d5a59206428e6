/* Starts the worker process, keeps a channel to each of its event loops, and replaces it when it dies. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

/* Starts a shared proxy's worker. A private proxy's worker would compete with the sandbox's start for the
 * CPU, and many commands never need it. So it stays dormant until supervisor_wake(), and meanwhile every sync
 * completes at once. */
bool supervisor_start(struct keeper *keeper, struct error *error);
void supervisor_wake(struct keeper *keeper, uint64_t delay_ms);
void supervisor_stop(struct keeper *keeper);

/* Sends a message to every loop. While there is no worker the message is dropped, since a new worker is sent
 * all that it needs. */
void supervisor_broadcast(void *keeper, const struct control_message *message);

bool supervisor_has_served(const struct keeper *keeper);
/* Tells the worker to take no more connections, and sets keeper->is_drained when no request is open. Returns
 * false if there is no worker to wait for. */
bool supervisor_drain(struct keeper *keeper, uint64_t linger_ms);
/* Starts a sync and returns its serial. sessions_on_synced() gets that serial once every loop has acted on
 * all that was sent before. */
uint64_t supervisor_sync(struct keeper *keeper);
