/* An interactive sandbox has a terminal of its own. This file relays between it and the caller's terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/sandbox/terminal_modes.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

enum {
    TERMINAL_POLL_COUNT = 2
};

struct terminal {
    int master; /* -1 if there is none */
    bool is_saved;
    bool is_raw;
    bool has_input_ended;
    struct termios saved;
    struct buffer typed;
    struct terminal_modes modes;
    uint64_t repaint_end; /* until then the sandbox's terminal is a column narrower; else 0 */
    /* Needed only if `master` is a socket to a relay. */
    void (*resize_relayed)(void *context, struct winsize size);
    void *context;
};

/* Whether standard input and output are both a terminal. */
bool terminal_is_interactive(void);
bool terminal_is_in_foreground(void);
/* For a session's leader: makes `slave` the controlling terminal, and puts it in place of each standard
 * stream that was a terminal. */
bool terminal_adopt(int slave);

/* Puts the caller's terminal in raw mode, so that every key reaches the sandbox, unless the launcher is in
 * the background. */
void terminal_take(struct terminal *terminal);
void terminal_give_back(struct terminal *terminal);
void terminal_copy_size(const struct terminal *terminal);
/* The caller's, or the customary one if it has none. */
struct winsize terminal_size(void);
/* Makes a full-screen program draw all of its screen again. Many do that only if its size really changes. */
void terminal_ask_for_repaint(struct terminal *terminal);
/* Appends what the caller's terminal has for us. */
void terminal_read(struct terminal *terminal, struct buffer *input);
void terminal_send_typed(struct terminal *terminal);
void terminal_prepare(const struct terminal *terminal, struct pollfd watched[TERMINAL_POLL_COUNT]);
void terminal_handle(struct terminal *terminal, const struct pollfd watched[TERMINAL_POLL_COUNT]);
void terminal_flush(struct terminal *terminal);
/* After the last output, undoes the modes that the program left set. */
void terminal_reset(struct terminal *terminal);
void terminal_close(struct terminal *terminal);
