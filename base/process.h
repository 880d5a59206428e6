/* Starting processes, and giving up privilege. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* The user and group ids of our processes when root starts them. Debian and systemd allocate none of these
 * ids. */
enum {
    NODE_PROXY_ID = 65526, /* the Helm chart has it too */
    GVISOR_KERNEL_ID = 65527,
    GVISOR_FILES_ID = 65528,
    HOLDER_ID = 65529,
    WORKER_ID = 65530,
    SANDBOX_ID = 65531,
};

enum {
    INSIDE_ID = 1000 /* the user and the group, as a sandbox sees them */
};

struct identity {
    uid_t user;
    gid_t group;
};

/* Starts a program in a session of its own, out of reach of the terminal's signals. It gets our standard
 * error, the given descriptors as 3, 4 and so on, and no others. Returns its pid, or -1. */
pid_t process_spawn(const char *path, const char *const *arguments, char *const *environment,
                    const int *descriptors, size_t descriptor_count, struct error *error);
/* Waits for a child to end, and returns its wait status. */
int process_wait(pid_t pid);
/* A descriptor that becomes readable when the process has ended; or -1. */
int process_open(pid_t pid);
bool process_signal(int process, int number);
bool process_await_end(int process, int limit_ms);
/* Closes every descriptor but the standard streams and these. */
void process_close_all_but(const int *kept, size_t count);
void process_allow_most_files(void);
/* Sets an rlimit for good, unless it is lower already. */
void process_lower_limit(int resource, uint64_t limit);
/* Keeps this process's memory from core files and from tracers. The programs that it starts leave no core
 * file either. */
void process_forbid_dumps(void);
uint64_t process_original_core_limit(void); /* the soft limit from before process_forbid_dumps() */
/* Opens /dev/null on any closed standard stream, so that no other file lands there. */
void process_fill_standard_streams(void);

/* True for a root that can become our ids; false for the lone "root" of an ordinary user's namespace. */
bool privilege_is_root(void);
/* Takes `id` as user and group. Capabilities stay until privilege_drop(). */
bool privilege_become(uid_t id, struct error *error);
bool privilege_become_user(struct identity identity, struct error *error);
/* Gives up every capability but those in the mask `kept`, which stay permitted and not effective, and
 * sets no_new_privs so that no exec brings any back. Then checks that they are gone. */
bool privilege_drop(uint64_t kept, struct error *error);
/* For the root of a user namespace: gives up all but `kept`, which the programs that it starts have too. */
bool privilege_keep(uint64_t kept, struct error *error);
bool privilege_set_effective(uint64_t effective, uint64_t permitted);
