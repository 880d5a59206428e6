/* What the launcher and the sandbox's init agree on: init's orders, its descriptors, its signals and its exit
 * codes. */
#pragma once

#include "base/buffer.h"
#include "base/control.h"

#include <signal.h>
#include <sys/types.h>

enum {
    EXIT_REFUSED = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_SETUP_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* What it inherits. A guest has none of these, and finds its orders in a file. */
enum {
    INIT_LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    INIT_ORDERS,
    INIT_ACCESS_RULES,
};

enum {
    GUEST_PORT_LIMIT = 64
};

/* The command's words and then its environment follow these bytes, each with a NUL behind it. */
struct orders {
    enum {
        INIT_NATIVE,
        INIT_AROUND_GVISOR,
        INIT_GUEST
    } role;
    bool has_terminal;
    bool has_access_rules;
    mode_t umask;
    uint64_t core_limit; /* the caller's */
    size_t word_count;
    uint64_t timeout_ms; /* 0 means no limit, here and below */
    uint64_t most_processes;
    uint64_t most_data;
    uint64_t most_files;
    uint16_t host_ports[GUEST_PORT_LIMIT]; /* for a guest; each list ends at a 0 or is full */
    uint16_t published[GUEST_PORT_LIMIT];
};

/* SIGCHLD, and what the launcher passes on to init, and init to the command. The launcher blocks them. */
sigset_t watched_signals(void);
int exit_status_of(int wait_status); /* as a shell reports it */

/* Sets `word_count`. */
void orders_pack(struct orders orders, const char *const *command, const string_vector *environment,
                 struct buffer *out);
