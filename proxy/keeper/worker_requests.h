/* What the worker asks of the keeper or reports to it. The worker parses hostile traffic, so the keeper
 * checks each message against the policy. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

/* Any answer that is meant for the asking loop alone goes to `loop`. */
void worker_requests_handle(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop);
