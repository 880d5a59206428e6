/* The keeper's side of `rate`: which accounts of the ledger a request is counted in. */
#pragma once

#include "base/control.h"
#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

/* Answers a CONTROL_WANT_RATE. */
void rates_answer(struct keeper *keeper, const struct control_message *question, struct channel *loop);
