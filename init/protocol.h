/* What passes between netpolicy and a sandbox's init. netpolicy carries init inside its own file, so the two
 * are always of one build, and nothing here is pinned between releases. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/control.h"
#include "init/pty.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

enum {
    EXIT_REFUSED = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_SETUP_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* The descriptors that init inherits. Inside gVisor it has none, and ORDERS_FLAG names a file instead. */
enum {
    INIT_LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    INIT_ORDERS,
    INIT_ACCESS_RULES, /* a Landlock ruleset, if the orders say so */
};

#define ORDERS_FLAG "--orders="

/* Under gVisor there are two inits: one that starts runsc, and one in the guest that starts the command. */
enum init_role {
    INIT_NATIVE,
    INIT_AROUND_GVISOR,
    INIT_GUEST,
};

/* What the command has as the root of an image. */
enum {
    IMAGE_CAPABILITIES_OVER_USERS = 1 << CAP_CHOWN | 1 << CAP_SETUID | 1 << CAP_SETGID,
    IMAGE_CAPABILITIES = IMAGE_CAPABILITIES_OVER_USERS | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER |
                         1 << CAP_FSETID | 1 << CAP_KILL,
};

#define SANDBOX_INIT "/.netpolicy" /* only in a sandbox that has its own copy of init */

#define GVISOR_FOLDER "/.gvisor"
#define GVISOR_PID_FILE GVISOR_FOLDER "/pid"
#define GVISOR_CONTAINER "sandbox"
#define RUNSC_WORDS                                                                            \
    "/usr/bin/env", "PATH=/usr/local/bin:/usr/bin", "runsc", "--root=" GVISOR_FOLDER "/state", \
        "--ignore-cgroups"

enum {
    GUEST_PORT_LIMIT = 64,
    GUEST_FIRST_PUBLISHED_PORT = 901, /* the guest listens on one port from here for each published port */
};

static const struct address gvisor_guest_address = ADDRESS_V4(198, 18, 1, 2);

/* How to run one command. */
struct job_orders {
    bool has_terminal; /* its standard input is the controlling terminal of init's session */
    mode_t umask;
    uint64_t core_limit; /* the soft limit that the caller of netpolicy had */
    uint64_t timeout_ms; /* 0 means no limit, here and in the three below */
    uint64_t most_processes;
    uint64_t most_data;
    uint64_t most_files;
    size_t word_count;
};

/* The command's words and then its environment follow these bytes, each with a NUL behind it. */
struct orders {
    enum init_role role;
    bool has_access_rules;
    bool has_one_user; /* for a guest, whose init then loads the filters that the host's has from the start */
    uint16_t host_ports[GUEST_PORT_LIMIT]; /* for a guest; each list ends at a 0 or is full */
    uint16_t published[GUEST_PORT_LIMIT];
    struct job_orders job;
};

/* What is a later job's own. It has all else from the first one. */
struct job_request {
    uint64_t serial;
    uint64_t timeout_ms;
    uint64_t word_count;
    uint64_t ignored_signals; /* the caller's */
    bool has_terminal;
    struct pty_settings terminal;
};

struct job_ending {
    int exit_status;
    bool has_timed_out;
    uint64_t cpu_ms;
    uint64_t memory_peak;
};

struct job_ending job_ending_of(int wait_status, const struct rusage *used);
/* For bytes from a sandbox, which are not trusted. False if no command could have ended so. */
bool job_ending_read(struct slice bytes, struct job_ending *ending);

enum {
    ORDERS_SIZE_LIMIT = 16 * 1024 * 1024
};

/* Appends each word and then each assignment, with a NUL behind it. Returns the number of words. */
size_t orders_append_texts(const char *const *command, const string_vector *environment, struct buffer *out);
/* The words at the start of such a text, which then has only the assignments. */
char **orders_take_words(struct arena *arena, struct slice *text, size_t count);
/* Fills in `word_count` from `command`. */
void orders_pack(struct orders orders, const char *const *command, const string_vector *environment,
                 struct buffer *out);

/* SIGCHLD, and the signals that the launcher passes to init, which passes them to the command. */
sigset_t watched_signals(void);
/* As a terminal would: to the command's whole process group, but for the signals that no terminal sends. */
void pass_signal(pid_t command, int number);
/* Of the terminal that is standard input. Both leave SIGTTOU blocked if they ask for it. */
bool take_foreground(void);
bool enter_new_group(bool takes_foreground);
/* Drops those of `blocked` that are waiting, and unblocks the watched ones. */
void stop_watching_signals(const sigset_t *blocked);
/* Signal N is bit N. Only the classic ones are looked at. */
uint32_t ignored_signals(void);
int exit_status_of(int wait_status); /* as a shell reports it */

/* Given this first command, init starts no process, and the sandbox stays until it is ended from outside. */
#define STAY_COMMAND "netpolicy:start"
/* A later job that starts no process, and ends those that the job with the given serial has left. */
#define END_COMMAND "netpolicy:end"

/* Given this command, init runs the probe of `netpolicy verify` in place of a program. The probe tries each
 * boundary, and prints "BOUNDARY ok" or "BOUNDARY WHAT WENT WRONG" for each try. Then it prints PROBE_END and
 * waits to be killed. */
#define PROBE_COMMAND "netpolicy:probe"
#define PROBE_END "end"
#define PROBE_VARIABLE "NETPOLICY_VERIFY_CANARY"
#define PROBE_MARK "netpolicy-verify-canary"

enum probe_argument {
    PROBE_UNMOUNTED_FILE,
    PROBE_MOUNTED_FOLDER, /* read-only, with .env and socket in it */
    PROBE_PORT,           /* TCP and UDP on the host's 127.0.0.1; also names an abstract socket */
    PROBE_HOST_PROCESS,
    PROBE_ARGUMENT_COUNT,
};

/* `netpolicy verify-bare` calls it too, to show that every try fails without a sandbox. */
_Noreturn void probe_run(char **arguments);
