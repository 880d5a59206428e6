#include "init/guest_terminal.h"

#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 4096, /* the most that gVisor reads at once */
    LINE_LIMIT = 4094,
    FLUSH_PIECE_LIMIT = 64 * 1024,
    MODE_CHECK_MS = 50,
};

static void show(const struct guest_terminal *terminal, struct slice text) {
    descriptor_write(terminal->visitor, text); /* if the visitor has gone, the job is being ended */
}

/* False if there was nothing to read. */
static bool show_output(struct guest_terminal *terminal) {
    char bytes[PIECE_SIZE];
    ssize_t count = read(terminal->master, bytes, sizeof bytes);
    if (count <= 0)
        return false;
    struct slice piece = {bytes, (size_t)count};
    slice_take_prefix(&piece, buffer_slice(&terminal->shown));
    buffer_clear(&terminal->shown);
    show(terminal, piece);
    return true;
}

void guest_terminal_flush(struct guest_terminal *terminal) {
    for (int i = 0; i < FLUSH_PIECE_LIMIT && show_output(terminal); i++)
        continue;
}

void guest_terminal_signal_foreground(int number) {
    pid_t group = tcgetpgrp(STDIN_FILENO);
    if (group > 1 && group != getpid())
        kill(-group, number);
}

static void send_typed(struct guest_terminal *terminal) {
    struct slice typed = buffer_slice(&terminal->unsent);
    ssize_t count = typed.length ? write(terminal->master, typed.data, typed.length) : 0;
    buffer_consume(&terminal->unsent, count > 0 ? (size_t)count : 0);
}

static void submit_line(struct guest_terminal *terminal, const struct termios *modes) {
    if (modes->c_lflag & ECHO)
        buffer_append(&terminal->shown, buffer_slice(&terminal->line));
    buffer_append(&terminal->unsent, buffer_slice(&terminal->line));
    buffer_clear(&terminal->line);
}

static bool is_key(const struct termios *modes, int function, char key) {
    return key != _POSIX_VDISABLE && (cc_t)key == modes->c_cc[function];
}

static int signal_for(const struct termios *modes, char key) {
    if (!(modes->c_lflag & ISIG))
        return 0;
    return is_key(modes, VINTR, key)   ? SIGINT
           : is_key(modes, VQUIT, key) ? SIGQUIT
           : is_key(modes, VSUSP, key) ? SIGTSTP
                                       : 0;
}

/* gVisor never makes a writer wait, so the output that Linux would drop here can be long. */
static void interrupt(struct guest_terminal *terminal, const struct termios *modes, char key) {
    char dropped[PIECE_SIZE];
    for (int i = 0; !(modes->c_lflag & NOFLSH) && i < FLUSH_PIECE_LIMIT; i++)
        if (read(terminal->master, dropped, sizeof dropped) < (ssize_t)sizeof dropped)
            break;
    buffer_clear(&terminal->line);
    if (modes->c_lflag & ECHO)
        show(terminal, (struct slice){(char[]){'^', (char)(key ^ 0x40)}, 2});
    guest_terminal_signal_foreground(signal_for(modes, key));
}

static int last_of(const struct buffer *line) {
    struct slice text = buffer_slice(line);
    return text.length ? (uint8_t)text.data[text.length - 1] : 0;
}

static void erase_character(struct guest_terminal *terminal, const struct termios *modes) {
    struct buffer *line = &terminal->line;
    if (buffer_length(line) && modes->c_lflag & ECHO)
        show(terminal, SLICE("\b \b"));
    for (bool is_continuation = true; is_continuation && buffer_length(line); line->end--)
        is_continuation = (last_of(line) & 0xc0) == 0x80;
}

static void edit_line(struct guest_terminal *terminal, const struct termios *modes, char key) {
    struct buffer *line = &terminal->line;
    if (is_key(modes, VERASE, key)) {
        erase_character(terminal, modes);
    } else if (is_key(modes, VKILL, key)) {
        while (buffer_length(line))
            erase_character(terminal, modes);
    } else if (is_key(modes, VWERASE, key)) {
        while (last_of(line) == ' ')
            erase_character(terminal, modes);
        while (buffer_length(line) && last_of(line) != ' ')
            erase_character(terminal, modes);
    } else if (key == '\n' || key == '\r' || is_key(modes, VEOF, key)) {
        submit_line(terminal, modes);
        buffer_append_byte(&terminal->unsent, key);
    } else if (buffer_length(line) < LINE_LIMIT) {
        buffer_append_byte(line, key);
        if (modes->c_lflag & ECHO)
            show(terminal, (struct slice){&key, 1});
    }
}

static void take_keys(struct guest_terminal *terminal, const struct termios *modes) {
    char keys[PIECE_SIZE];
    ssize_t count = read(terminal->visitor, keys, sizeof keys);
    terminal->has_input_ended = count == 0 || (count < 0 && errno != EINTR);
    for (ssize_t i = 0; i < count; i++) {
        if (signal_for(modes, keys[i]))
            interrupt(terminal, modes, keys[i]);
        else if (modes->c_lflag & ICANON)
            edit_line(terminal, modes, keys[i]);
        else
            buffer_append_byte(&terminal->unsent, keys[i]);
        if (buffer_length(&terminal->shown)) { /* so that each line's echo is read by itself */
            send_typed(terminal);
            show_output(terminal);
            buffer_clear(&terminal->shown);
        }
    }
}

/* Nothing tells of a change of mode, so it is checked while a line is held. */
void guest_terminal_relay(struct guest_terminal *terminal, int signals) {
    for (bool is_signalled = false; !is_signalled;) {
        bool has_unsent = buffer_length(&terminal->unsent) > 0;
        struct pollfd watched[] = {
            {signals, POLLIN},
            {terminal->master, POLLIN | (has_unsent ? POLLOUT : 0)},
            {has_unsent || terminal->has_input_ended ? -1 : terminal->visitor, POLLIN}};
        struct termios modes = {0};
        poll(watched, COUNT_OF(watched), buffer_length(&terminal->line) ? MODE_CHECK_MS : -1);
        tcgetattr(STDIN_FILENO, &modes);
        if (watched[1].revents & POLLIN)
            show_output(terminal);
        if (!(modes.c_lflag & ICANON))
            submit_line(terminal, &modes);
        if (watched[2].revents)
            take_keys(terminal, &modes);
        send_typed(terminal);
        is_signalled = watched[0].revents;
    }
}
