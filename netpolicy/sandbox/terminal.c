#include "netpolicy/sandbox/terminal.h"

#include "base/file.h"
#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 16 * 1024,
    FLUSH_PIECE_LIMIT = 64,
    REPAINT_PATIENCE_MS = 2 * SECONDS,
    REPAINT_MS = 200, /* from the program's first output */
};

/* tcgetpgrp() fails on a terminal that is not our controlling one. Job control does not apply there, so that
 * counts as the foreground. */
bool terminal_is_in_foreground(void) {
    pid_t group = tcgetpgrp(STDIN_FILENO);
    return group <= 0 || group == getpgrp();
}

bool terminal_is_interactive(void) {
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

bool terminal_adopt(int slave) {
    struct termios modes;
    bool takes_errors = tcgetattr(STDERR_FILENO, &modes) == 0;
    return ioctl(slave, TIOCSCTTY, 0) == 0 && dup2(slave, STDIN_FILENO) >= 0 &&
           dup2(slave, STDOUT_FILENO) >= 0 && (!takes_errors || dup2(slave, STDERR_FILENO) >= 0);
}

void terminal_take(struct terminal *terminal) {
    if (terminal->master < 0)
        return;
    if (!terminal->is_saved)
        terminal->is_saved = terminal_is_in_foreground() && tcgetattr(STDIN_FILENO, &terminal->saved) == 0;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    terminal->is_raw =
        terminal->is_saved && terminal_is_in_foreground() && tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    terminal_copy_size(terminal);
}

void terminal_give_back(struct terminal *terminal) {
    if (terminal->is_saved && terminal_is_in_foreground())
        tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->saved);
    terminal->is_saved = terminal->is_raw = false;
}

void terminal_copy_size(const struct terminal *terminal) {
    struct winsize size;
    if (terminal->master < 0 || ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0)
        return;
    if (terminal->repaint_end)
        size.ws_col = size.ws_col > 1 ? size.ws_col - 1 : terminal_size().ws_col + 1;
    if (ioctl(terminal->master, TIOCSWINSZ, &size) < 0 && terminal->resize_relayed)
        terminal->resize_relayed(terminal->context, size);
}

struct winsize terminal_size(void) {
    struct winsize size = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return size.ws_row && size.ws_col ? size : (struct winsize){.ws_row = 24, .ws_col = 80};
}

/* What it wrote earlier is shown first, so that further output is a sign that it has seen the new size. */
void terminal_ask_for_repaint(struct terminal *terminal) {
    terminal_flush(terminal);
    terminal->repaint_end = clock_now() + REPAINT_PATIENCE_MS;
    terminal_copy_size(terminal);
}

static void follow_repaint(struct terminal *terminal, bool has_output) {
    uint64_t now = clock_now();
    if (has_output && now + REPAINT_MS < terminal->repaint_end)
        terminal->repaint_end = now + REPAINT_MS;
    if (now >= terminal->repaint_end) {
        terminal->repaint_end = 0;
        terminal_copy_size(terminal);
    }
}

void terminal_prepare(const struct terminal *terminal, struct pollfd watched[TERMINAL_POLL_COUNT]) {
    bool has_typed = buffer_length(&terminal->typed) > 0;
    watched[0] = (struct pollfd){
        terminal->is_raw && !has_typed && !terminal->has_input_ended ? STDIN_FILENO : -1, POLLIN};
    watched[1] = (struct pollfd){terminal->master, POLLIN | (has_typed ? POLLOUT : 0)};
}

/* False if there was nothing to read. */
static bool show_output(struct terminal *terminal) {
    char piece[PIECE_SIZE];
    ssize_t count = read(terminal->master, piece, sizeof piece);
    if (count > 0) {
        descriptor_write(STDOUT_FILENO, (struct slice){piece, (size_t)count});
        terminal_modes_follow(&terminal->modes, (struct slice){piece, (size_t)count});
    } else if (count == 0 || errno != EAGAIN) {
        descriptor_close(&terminal->master);
    }
    return count > 0;
}

void terminal_read(struct terminal *terminal, struct buffer *input) {
    ssize_t count = read(STDIN_FILENO, buffer_reserve(input, PIECE_SIZE), PIECE_SIZE);
    buffer_commit(input, count > 0 ? (size_t)count : 0);
    terminal->has_input_ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

void terminal_send_typed(struct terminal *terminal) {
    struct slice typed = buffer_slice(&terminal->typed);
    ssize_t written = typed.length ? write(terminal->master, typed.data, typed.length) : 0;
    buffer_consume(&terminal->typed, written > 0 ? (size_t)written : 0);
}

void terminal_handle(struct terminal *terminal, const struct pollfd watched[TERMINAL_POLL_COUNT]) {
    if (watched[0].revents)
        terminal_read(terminal, &terminal->typed);
    terminal_send_typed(terminal);
    bool has_output = (watched[1].revents & ~POLLOUT) && show_output(terminal);
    if (terminal->repaint_end)
        follow_repaint(terminal, has_output);
}

void terminal_flush(struct terminal *terminal) {
    for (int i = 0; i < FLUSH_PIECE_LIMIT && terminal->master >= 0 && show_output(terminal); i++)
        continue;
}

void terminal_reset(struct terminal *terminal) {
    AUTO_BUFFER struct buffer out = {0};
    terminal_flush(terminal);
    if (!slice_equals(slice_of(getenv("TERM")), SLICE("dumb")) && tcgetpgrp(STDOUT_FILENO) == getpgrp())
        terminal_modes_reset(&terminal->modes, &out);
    descriptor_write(STDOUT_FILENO, buffer_slice(&out)); /* a failure here has nowhere to go */
}

void terminal_close(struct terminal *terminal) {
    terminal_flush(terminal);
    terminal_give_back(terminal);
    descriptor_close(&terminal->master);
    buffer_free(&terminal->typed);
    terminal_modes_free(&terminal->modes);
}
