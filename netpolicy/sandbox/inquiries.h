/* The refusals whose owner init has been asked for. It answers in the order in which it was asked. */
#pragma once

#include "base/control.h"
#include "base/list.h"

struct inquiry {
    struct list link;
    struct arena arena;
    struct control_message refusal;
    uint64_t last_serial; /* a command that began later cannot have caused it */
};

struct inquiries {
    struct list waiting;
    size_t count;
};

/* Copies the refusal. Returns false if it names no client, too many wait, or init cannot be asked. */
bool inquiries_ask(struct inquiries *inquiries, int init, const struct control_message *refusal,
                   uint64_t last_serial);
struct inquiry *inquiries_take_oldest(struct inquiries *inquiries); /* NULL if none waits */
void inquiry_free(struct inquiry *inquiry);
/* What the proxy wants back once the refusal is recorded; empty if it does not wait. */
struct slice inquiry_ticket_of(const struct control_message *refusal);
