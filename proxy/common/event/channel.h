/* A control socket on an event loop. Sending never blocks. */
#pragma once

#include "base/control.h"
#include "proxy/common/event/backlog.h"

#include <event2/event.h>

/* `message` is NULL once the peer is gone, and the handler must then free the channel. It may also free it
 * for any other message. Descriptors that it does not take with descriptor_take() are closed. */
typedef void channel_handler(void *owner, struct control_message *message);

/* Takes the socket. */
struct channel *channel_new(struct event_base *base, int socket, channel_handler *handler, void *owner);
void channel_free(struct channel *channel);
/* The peer reads the end of its input, and can still send. */
void channel_stop_sending(struct channel *channel);
/* Gives `handler` each message that has arrived and is unread, and never NULL. */
void channel_read_rest(struct channel *channel, channel_handler *handler);

/* The caller keeps the message's descriptors. */
void channel_send(struct channel *channel, const struct control_message *message);
void channel_send_to(void *channel, const struct control_message *message); /* the same, as a callback */
void channel_send_all(struct channel *channel, const struct backlog *messages);
/* Whether these messages would leave most of the backlog's limit free, even if the peer reads nothing. */
bool channel_has_room(const struct channel *channel, const struct backlog *messages);
/* Sends the message unless the peer has fallen behind. This is for messages that a sandbox can cause without
 * limit. */
void channel_offer(struct channel *channel, const struct control_message *message);
/* Returns the messages that still wait for room in the socket. */
const struct backlog *channel_backlog(const struct channel *channel);
