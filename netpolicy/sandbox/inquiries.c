#include "netpolicy/sandbox/inquiries.h"

#include <stdlib.h>

enum {
    INQUIRY_LIMIT = 64 /* so few fit in the socket, and asking never blocks */
};

struct client {
    struct slice protocol;
    struct slice port;
    struct slice ticket;
};

static struct client client_of(const struct control_message *refusal) {
    struct slice text = refusal->fields[3];
    slice_take_until(&text, 0);
    struct client client = {.protocol = slice_take_until(&text, ' ')};
    client.port = slice_take_until(&text, ' ');
    client.ticket = text;
    return client;
}

struct slice inquiry_ticket_of(const struct control_message *refusal) {
    return client_of(refusal).ticket;
}

bool inquiries_ask(struct inquiries *inquiries, int init, const struct control_message *refusal,
                   uint64_t last_serial) {
    struct client client = client_of(refusal);
    if (!client.port.length || inquiries->count == INQUIRY_LIMIT ||
        !control_send(init, &(struct control_message){CONTROL_FIND_OWNER, {client.protocol, client.port}}))
        return false;
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    inquiry->last_serial = last_serial;
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++) {
        struct slice field = refusal->fields[i];
        inquiry->refusal.fields[i] =
            (struct slice){arena_copy(&inquiry->arena, field.data, field.length), field.length};
    }
    list_append(&inquiries->waiting, &inquiry->link);
    inquiries->count++;
    return true;
}

struct inquiry *inquiries_take_oldest(struct inquiries *inquiries) {
    struct list *oldest = list_first(&inquiries->waiting);
    if (!oldest)
        return NULL;
    list_remove(oldest);
    inquiries->count--;
    return CONTAINER_OF(oldest, struct inquiry, link);
}

void inquiry_free(struct inquiry *inquiry) {
    arena_free(&inquiry->arena);
    free(inquiry);
}
