/* A call under a budget reserves the most that it could cost before it is sent, and settles when it ends. One
 * that would fit but for the calls in flight waits, and each account serves its waiters in order. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

void reservations_on_reserve(struct keeper *keeper, const struct control_message *message,
                             struct channel *loop);
void reservations_on_settle(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop);

void reservations_tidy(struct keeper *keeper); /* each second */
/* The worker has ended, so each call in flight costs its whole reservation. */
void reservations_end_all(struct keeper *keeper);
