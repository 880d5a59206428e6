#include "netpolicy/sandbox/input.h"

#include "base/error.h"
#include "netpolicy/sandbox/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 * 1024,
    LOAN_SIZE = 4096,            /* a pipe of one page can be written again only once it is empty */
    LENDING_LIMIT = 1024 * 1024, /* lending a page at a time is slow */
};

struct input input_for(mode_t type, int socket_type) {
    if (S_ISFIFO(type) || socket_type == SOCK_STREAM) /* reading part of a datagram would drop the rest */
        return (struct input){INPUT_LENDING, S_ISSOCK(type)};
    return (struct input){S_ISREG(type) || S_ISBLK(type) ? INPUT_FILE : INPUT_FLOWING, S_ISSOCK(type)};
}

struct pollfd input_prepare(const struct input *input, int pipe) {
    if (pipe < 0 || input->state == INPUT_FILE || input->lent || buffer_length(&input->unsent))
        return (struct pollfd){pipe, POLLOUT};
    return (struct pollfd){terminal_is_in_foreground() ? STDIN_FILENO : -1, POLLIN};
}

static void let_flow(struct input *input, int pipe) {
    input->state = INPUT_FLOWING;
    fcntl(pipe, F_SETPIPE_SZ, PIECE_SIZE);
}

static bool is_broken_connection(int cause) {
    return cause == ECONNRESET || cause == ETIMEDOUT;
}

static void note_failure(struct input *input) {
    input->is_lost |= is_broken_connection(errno);
    log_line("cannot read standard input: %m");
}

static ssize_t copy_unread(struct input *input, int pipe) {
    char unread[LOAN_SIZE];
    ssize_t count = recv(STDIN_FILENO, unread, sizeof unread, MSG_PEEK | MSG_DONTWAIT);
    if (count < 0 && is_broken_connection(errno)) /* a socket tells this only once */
        note_failure(input);
    return count > 0 ? write(pipe, unread, (size_t)count) : count;
}

/* The end of the input, and any lasting error, are left for copy_piece() to meet. */
static void lend(struct input *input, int pipe) {
    if (!input->taken)
        fcntl(pipe, F_SETPIPE_SZ, LOAN_SIZE);
    ssize_t count =
        input->is_socket ? copy_unread(input, pipe) : tee(STDIN_FILENO, pipe, LOAN_SIZE, SPLICE_F_NONBLOCK);
    if (count > 0)
        input->lent = (size_t)count;
    else
        let_flow(input, pipe);
}

static void take_lent(struct input *input, size_t count) {
    char taken[LOAN_SIZE];
    if (count && read(STDIN_FILENO, taken, count) < 0)
        note_failure(input);
    input->taken += count;
    input->lent = 0;
}

/* A datagram must be read whole. */
static size_t next_piece_size(const struct input *input) {
    int waiting = 0;
    return input->is_socket && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > PIECE_SIZE
               ? (size_t)waiting
               : PIECE_SIZE;
}

/* The bytes are copied, since splice() would lend the sandbox a file's own pages. */
static void copy_piece(struct input *input, int *pipe) {
    if (!buffer_length(&input->unsent)) {
        buffer_clear(&input->unsent);
        size_t size = next_piece_size(input);
        ssize_t count = read(STDIN_FILENO, buffer_reserve(&input->unsent, size), size);
        if (count < 0 && errno == EAGAIN)
            return;
        if (count < 0)
            note_failure(input);
        if (count <= 0) {
            descriptor_close(pipe);
            return;
        }
        buffer_commit(&input->unsent, (size_t)count);
    }
    ssize_t written = write(*pipe, buffer_slice(&input->unsent).data, buffer_length(&input->unsent));
    buffer_consume(&input->unsent, written > 0 ? (size_t)written : 0);
}

void input_relay(struct input *input, int *pipe) {
    if (input->lent) {
        take_lent(input, input->lent);
        if (input->taken >= LENDING_LIMIT)
            let_flow(input, *pipe);
    } else if (input->state == INPUT_LENDING) {
        lend(input, *pipe);
    } else {
        copy_piece(input, pipe);
    }
}

void input_close(struct input *input, int command_end) {
    int unread = 0;
    if (command_end >= 0 && ioctl(command_end, FIONREAD, &unread) == 0) {
        if (input->state == INPUT_FILE)
            lseek(STDIN_FILENO, -(off_t)((size_t)unread + buffer_length(&input->unsent)), SEEK_CUR);
        else if (input->lent)
            take_lent(input, (size_t)unread < input->lent ? input->lent - (size_t)unread : 0);
    }
    buffer_free(&input->unsent);
}
