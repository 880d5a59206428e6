/* How a proxy stops. After a SIGTERM, a shared proxy serves on for a grace period, in case a successor comes.
 * Then it drains: it takes no more connections, and exits when the open requests have ended. */
#pragma once

#include "base/system.h"
#include "proxy/keeper/keeper.h"

enum {
    STOPPING_GRACE_MS = 3 * SECONDS
};

void stopping_prepare(struct keeper *keeper);
void stopping_begin(struct keeper *keeper);
/* Starts the drain or ends the event loop, if that is due and no handover or takeover is under way. */
void stopping_advance(struct keeper *keeper);
void stopping_on_synced(struct keeper *keeper, uint64_t serial);

/* Stops accepting connections. Idle ones have `linger_ms` to make one more request. */
void stopping_drain(struct keeper *keeper, uint64_t linger_ms);
/* Starts the time limit that the policy's `drain` sets for open requests, unless it is running already. */
void stopping_limit_drain(struct keeper *keeper);
