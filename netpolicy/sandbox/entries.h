/* The launcher's side of the door. It passes each visitor's command to init, and brings back how that ended.
 * It never waits for a visitor. */
#pragma once

#include "base/list.h"
#include "netpolicy/limits/root_gauge.h"
#include "netpolicy/sandbox/door.h"
#include "netpolicy/sandbox/inquiries.h"
#include "netpolicy/sandbox/log.h"
#include "netpolicy/sandbox/plan.h"
#include "netpolicy/sandbox/prompt.h"
#include "netpolicy/sandbox/spec.h"

enum {
    COMMAND_LIMIT = 512,
    VISIT_LIMIT = COMMAND_LIMIT + 64, /* a sandbox that is full can still be joined */
};

/* The launcher fills in the members down to `idle_ms`. */
struct entries {
    const struct plan *plan;
    const struct sandbox_spec *spec;
    const struct doors *doors;
    const char *id;
    const char *description; /* JSON */
    struct log *log;
    const struct root_gauge *root_gauge;
    struct prompt *prompt;     /* the first command's */
    const int *init;           /* the socket to it, or -1 */
    const int *proxy;          /* likewise */
    struct summary *unclaimed; /* gets the refusals of no running command; may be NULL */
    uint64_t idle_ms;          /* 0 for no limit */

    int watcher; /* becomes readable when entries_handle() has work */
    struct list visits;
    size_t visit_count;
    uint64_t last_serial;
    uint64_t idle_since;
    struct inquiries inquiries;
    bool is_known_to_proxy; /* it has been told that the sandbox is entered */
};

bool entries_open(struct entries *entries, struct error *error);
void entries_handle(struct entries *entries);
/* Takes a CONTROL_JOB_* or CONTROL_OWNER from init. */
void entries_hear_init(struct entries *entries, const struct control_message *news);
/* Asks the proxy, once, to name the client of each refusal and to wait until that is recorded. */
void entries_announce(struct entries *entries);
/* Gives a CONTROL_REFUSED to the command that caused it, which may take a question to init. */
void entries_note_refusal(struct entries *entries, const struct control_message *refusal);
/* Passes news of a question to each visitor whose command runs. False if none got it. */
bool entries_tell_all(const struct entries *entries, const struct control_message *news);
/* Milliseconds until the sandbox has been idle for too long, as poll() takes them. */
int entries_time_left(const struct entries *entries);
/* Tells each command that is still running that the sandbox has ended under it. */
void entries_close(struct entries *entries, const struct result *ending);
