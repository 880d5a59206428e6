/* The secrets' part of `status`: whether each secret is available, and how an origin last answered a request
 * that carried it. */
#pragma once

#include "base/control.h"
#include "base/json_writer.h"
#include "proxy/keeper/keeper.h"

void secret_status_on_reply(struct keeper *keeper, const struct control_message *message);
/* Writes an array with an item for each secret, and one for each value that a tenant has for itself. */
void secret_status_write(struct json_writer *json, struct keeper *keeper);
