/* This loop's channel to the keeper. */
#pragma once

#include "proxy/common/event/channel.h"

/* `obey` gets each message. When the keeper hangs up, the loop stops. */
void keeper_link_open(int socket, void (*obey)(struct control_message *message));
void keeper_link_close(void);

/* Both do nothing once the link is closed. */
void keeper_link_send(const struct control_message *message);
void keeper_link_offer(const struct control_message *message); /* see channel_offer() */
