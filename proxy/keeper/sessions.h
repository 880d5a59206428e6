/* Connections to the control socket. A sandbox is attached for as long as its session lasts. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

void sessions_add(void *keeper, int socket); /* takes the socket */
void sessions_close_all(struct keeper *keeper);
/* Tells a new worker of every attached sandbox. */
void sessions_announce_all(struct keeper *keeper);
void sessions_on_synced(struct keeper *keeper, uint64_t serial);
void sessions_on_lost(struct keeper *keeper, struct slice sandbox);
void sessions_on_refusal(struct keeper *keeper, const struct control_message *refusal);
