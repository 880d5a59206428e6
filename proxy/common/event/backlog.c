#include "proxy/common/event/backlog.h"

#include <fcntl.h>
#include <stdlib.h>

struct queued {
    struct list link;
    struct control_message message;
    struct buffer text;
};

void backlog_add(struct backlog *backlog, const struct control_message *message) {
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
    list_append(&backlog->messages, &queued->link);
    backlog->length++;
    backlog->size += queued->text.capacity + sizeof *queued;
}

static struct queued *first_queued(const struct backlog *backlog) {
    return CONTAINER_OF(list_first(&backlog->messages), struct queued, link);
}

const struct control_message *backlog_first(const struct backlog *backlog) {
    return backlog->length ? &first_queued(backlog)->message : NULL;
}

const struct control_message *backlog_after(const struct backlog *backlog,
                                            const struct control_message *message) {
    struct list *next = list_after(&backlog->messages, &CONTAINER_OF(message, struct queued, message)->link);
    return next ? &CONTAINER_OF(next, struct queued, link)->message : NULL;
}

static void drop(struct backlog *backlog, struct queued *queued) {
    list_remove(&queued->link);
    control_close_descriptors(&queued->message);
    backlog->length--;
    backlog->size -= queued->text.capacity + sizeof *queued;
    buffer_free(&queued->text);
    free(queued);
}

void backlog_drop_first(struct backlog *backlog) {
    drop(backlog, first_queued(backlog));
}

void backlog_clear(struct backlog *backlog) {
    list_each (link, &backlog->messages)
        drop(backlog, CONTAINER_OF(link, struct queued, link));
}
