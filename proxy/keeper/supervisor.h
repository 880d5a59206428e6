/* The keeper's side of the worker: starts it, answers it, and replaces it when it dies. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

bool supervisor_start(struct keeper *keeper, struct error *error);
void supervisor_stop(struct keeper *keeper);

/* To every loop. While there is no worker it is dropped; a new one is told all that it needs. */
void supervisor_broadcast(struct keeper *keeper, const struct control_message *message);
void supervisor_send_secret(void *keeper, const struct secret *secret, struct slice value, uint64_t keep_ms);
/* Reads the stored tokens again. If that fails, no token is valid. */
bool supervisor_send_tokens(struct keeper *keeper, struct error *error);
/* Returns a serial, which sessions_on_synced() gets once every loop has acted on all that was sent. */
uint64_t supervisor_sync(struct keeper *keeper);
