/* The keeper's side of the worker: starts it, answers it, and replaces it when it dies. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

/* A private proxy's worker would compete with the sandbox's start, and many commands never need it. So it
 * starts only when woken, and until then every sync completes at once. */
bool supervisor_start(struct keeper *keeper, struct error *error);
void supervisor_wake(struct keeper *keeper, uint64_t delay_ms);
void supervisor_stop(struct keeper *keeper);

/* To every loop. While there is no worker it is dropped; a new one is told all that it needs. */
void supervisor_broadcast(void *keeper, const struct control_message *message);

bool supervisor_has_served(const struct keeper *keeper);
/* The keeper is drained once no request is open. False if there is no worker to wait for. */
bool supervisor_drain(struct keeper *keeper, uint64_t linger_ms);
/* Returns a serial, which sessions_on_synced() gets once every loop has acted on all that was sent. */
uint64_t supervisor_sync(struct keeper *keeper);
