/* Control messages that wait to be sent, each with its own copies of its text and descriptors. */
#pragma once

#include "base/control.h"
#include "base/list.h"

/* A zeroed one is empty. */
struct backlog {
    struct list messages;
    size_t length;
    size_t size; /* in bytes */
};

void backlog_add(struct backlog *backlog, const struct control_message *message);
const struct control_message *backlog_first(const struct backlog *backlog); /* or NULL */
const struct control_message *backlog_after(const struct backlog *backlog,
                                            const struct control_message *message);
void backlog_drop_first(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `message` */
#define backlog_each(message, backlog)                                              \
    for (const struct control_message *message = backlog_first(backlog); (message); \
         (message) = backlog_after(backlog, message))
/* NOLINTEND(bugprone-macro-parentheses) */
