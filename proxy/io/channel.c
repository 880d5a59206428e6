#include "proxy/io/channel.h"

#include "proxy/io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    OFFER_BACKLOG_LIMIT = 256,
    QUEUE_SIZE_LIMIT = 64 * 1024 * 1024, /* a peer that asks and never reads loses its channel */
};

struct queued {
    struct list link;
    struct control_message message;
    struct buffer text;
};

struct channel {
    int socket;
    struct event *readable;
    struct event *writable;
    struct list queue;
    size_t queue_length;
    size_t queue_size;
    channel_handler *handler;
    void *owner;
};

static void dequeue(struct channel *channel, struct queued *queued) {
    list_remove(&queued->link);
    control_close_descriptors(&queued->message);
    channel->queue_size -= queued->text.capacity + sizeof *queued;
    buffer_free(&queued->text);
    free(queued);
    channel->queue_length--;
}

/* False if it must wait. A message that is lost would leave the peers disagreeing, so that ends the channel.
 */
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
    list_each (link, &channel->queue) {
        struct queued *queued = CONTAINER_OF(link, struct queued, link);
        if (!try_send(channel, &queued->message))
            return;
        dequeue(channel, queued);
    }
    event_del(channel->writable);
}

static void on_readable(evutil_socket_t socket, short what, void *context) {
    struct channel *channel = context;
    AUTO_BUFFER struct buffer storage = {.is_secret = true};
    struct control_message message;
    bool is_overrun = channel->queue_size > QUEUE_SIZE_LIMIT;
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
    list_each (link, &channel->queue)
        dequeue(channel, CONTAINER_OF(link, struct queued, link));
    event_free(channel->readable);
    event_free(channel->writable);
    close(channel->socket);
    free(channel);
}

static void enqueue(struct channel *channel, const struct control_message *message) {
    struct queued *queued = memory_new(sizeof *queued);
    *queued = (struct queued){.message = *message, .text.is_secret = true};
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++)
        buffer_append(&queued->text, message->fields[i]);
    struct slice text = buffer_slice(&queued->text);
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++) {
        queued->message.fields[i].data = text.data;
        text = slice_skip(text, message->fields[i].length);
    }
    for (size_t i = 0; i < message->descriptor_count; i++)
        queued->message.descriptors[i] = fcntl(message->descriptors[i], F_DUPFD_CLOEXEC, 0);
    list_append(&channel->queue, &queued->link);
    channel->queue_length++;
    channel->queue_size += queued->text.capacity + sizeof *queued;
    event_add(channel->writable, NULL);
}

void channel_send(struct channel *channel, const struct control_message *message) {
    if (channel->queue_size > QUEUE_SIZE_LIMIT)
        shutdown(channel->socket, SHUT_RDWR);
    else if (channel->queue_length || !try_send(channel, message))
        enqueue(channel, message);
}

void channel_offer(struct channel *channel, const struct control_message *message) {
    if (channel->queue_length < OFFER_BACKLOG_LIMIT)
        channel_send(channel, message);
}
