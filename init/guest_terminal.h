/* A later job's terminal in a gVisor guest. Its master cannot leave the guest, so the job's session leader
 * relays it to a socket whose other end the visitor has. gVisor's terminals neither send signals nor edit
 * lines, so the relay does both. */
#pragma once

#include "base/buffer.h"

struct guest_terminal {
    int master;
    int visitor;
    bool has_input_ended;
    struct buffer line;   /* typed and shown, and still open to editing */
    struct buffer unsent; /* for the master */
    struct buffer shown;  /* the start of `unsent`, whose echo the visitor has had already */
};

/* The caller's standard input is the terminal. This relays until `signals` is readable. */
void guest_terminal_relay(struct guest_terminal *terminal, int signals);
void guest_terminal_signal_foreground(int number);
/* Passes on what has been written so far. */
void guest_terminal_flush(struct guest_terminal *terminal);
