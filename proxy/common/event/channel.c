#include "proxy/common/event/channel.h"

#include "proxy/common/event/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    OFFER_BACKLOG_LIMIT = 256,
    BACKLOG_SIZE_LIMIT = 64 * 1024 * 1024, /* a peer that asks and never reads loses its channel */
};

struct channel {
    int socket;
    struct event *readable;
    struct event *writable;
    struct backlog backlog;
    channel_handler *handler;
    void *owner;
};

/* Returns false if the socket has no room yet. Any other failure shuts the channel down, since a lost message
 * would leave the peers disagreeing. */
static bool try_send(const struct channel *channel, const struct control_message *message) {
    if (control_send(channel->socket, message))
        return true;
    if (errno == EAGAIN)
        return false;
    if (errno != EPIPE && errno != ECONNRESET)
        log_line("cannot send a control message: %m");
    shutdown(channel->socket, SHUT_RDWR);
    return true;
}

static void on_writable(evutil_socket_t socket, short what, void *context) {
    struct channel *channel = context;
    for (; channel->backlog.length; backlog_drop_first(&channel->backlog))
        if (!try_send(channel, backlog_first(&channel->backlog)))
            return;
    event_del(channel->writable);
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    struct channel *channel = context;
    AUTO_BUFFER struct buffer storage = {.is_secret = true};
    struct control_message message;
    bool is_overrun = channel->backlog.size > BACKLOG_SIZE_LIMIT;
    if (!is_overrun && control_receive(socket, &storage, &message)) {
        channel->handler(channel->owner, &message);
        control_close_descriptors(&message);
    } else if (is_overrun || errno != EAGAIN) {
        channel->handler(channel->owner, NULL);
    }
}

struct channel *channel_new(struct event_base *base, int socket, channel_handler *handler, void *owner) {
    struct channel *channel = memory_new(sizeof *channel);
    *channel = (struct channel){.socket = socket, .handler = handler, .owner = owner};
    evutil_make_socket_nonblocking(socket);
    channel->readable = event_watch(base, socket, EV_READ, on_readable, channel);
    channel->writable = memory_require(event_new(base, socket, EV_WRITE | EV_PERSIST, on_writable, channel));
    return channel;
}

void channel_free(struct channel *channel) {
    if (!channel)
        return;
    backlog_clear(&channel->backlog);
    event_free(channel->readable);
    event_free(channel->writable);
    close(channel->socket);
    free(channel);
}

void channel_stop_sending(struct channel *channel) {
    shutdown(channel->socket, SHUT_WR);
}

void channel_read_rest(struct channel *channel, channel_handler *handler) {
    AUTO_BUFFER struct buffer storage = {.is_secret = true};
    for (struct control_message message; control_receive(channel->socket, &storage, &message);) {
        handler(channel->owner, &message);
        control_close_descriptors(&message);
    }
}

void channel_send(struct channel *channel, const struct control_message *message) {
    if (channel->backlog.size > BACKLOG_SIZE_LIMIT) {
        shutdown(channel->socket, SHUT_RDWR);
    } else if (channel->backlog.length || !try_send(channel, message)) {
        backlog_add(&channel->backlog, message);
        event_add(channel->writable, NULL);
    }
}

void channel_send_to(void *channel, const struct control_message *message) {
    channel_send(channel, message);
}

void channel_send_all(struct channel *channel, const struct backlog *messages) {
    backlog_each (message, messages)
        channel_send(channel, message);
}

bool channel_has_room(const struct channel *channel, const struct backlog *messages) {
    return !messages->length || channel->backlog.size + messages->size < BACKLOG_SIZE_LIMIT / 4;
}

void channel_offer(struct channel *channel, const struct control_message *message) {
    if (channel->backlog.length < OFFER_BACKLOG_LIMIT)
        channel_send(channel, message);
}

const struct backlog *channel_backlog(const struct channel *channel) {
    return &channel->backlog;
}
