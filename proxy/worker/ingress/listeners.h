/* The sockets on which this loop takes clients: `listen` addresses, and each sandbox's pair. */
#pragma once

#include "base/control.h"

/* These take the message's descriptors. */
void listeners_add_address(struct control_message *message);
void listeners_add_sandbox(struct control_message *message);

void listeners_set_certificate(const struct control_message *message);
void listeners_remove_sandbox(struct slice name);
void listeners_remove_all(void);

void listeners_stop_accepting(void);
bool listeners_have_newcomer(void);
