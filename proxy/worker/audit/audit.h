/* The audit log: JSON lines, gathered during a turn of the loop and written before any socket is. */
#pragma once

#include "base/url.h"
#include "conf/model/policy.h"
#include "conf/model/reason.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/io/throttle.h"

enum {
    AUDIT_ID_SIZE = 17
};

/* What someone tried to reach. */
struct attempt {
    char id[AUDIT_ID_SIZE]; /* set by audit_decision() */
    const char *sandbox;
    const char *names; /* as in struct tenant */
    const char *via;
    struct slice method;      /* may be empty */
    const struct url *url;    /* may be NULL; an empty path stands for the origin alone */
    struct bucket *allowance; /* for the lines of refusals; beyond it they are only counted */
    struct slice subject;     /* if set, logged in place of the URL: "dns:NAME" or "tcp://HOST:PORT" */
    const struct rule *rule;  /* may be NULL */
    const char *question;     /* the id of the question that decided it, or NULL */
    /* Where it came from, if that is known. */
    struct connection *connection;
    const struct datagram *query;
};

void audit_start(void);
void audit_use_file(int descriptor); /* takes it; it is open for appending */
void audit_stop(void);

/* REASON_NONE allows. False if it only counted a repeat of a refusal; the id is then the first one's. */
bool audit_decision(struct attempt *attempt, enum reason reason, const char *detail);
void audit_outcome(const struct attempt *attempt, const struct outcome *outcome);
/* The subject or URL as logged: printable ASCII, and no query values. */
void audit_describe(const struct attempt *attempt, bool with_query, struct buffer *out);

/* Schedules the task after the next write. Returns a ticket with which to ask whether that succeeded, since
 * another write can come before the task runs. */
uint64_t audit_await_write(struct task *task);
bool audit_is_written(uint64_t ticket);
bool audit_is_failing(void);
void audit_write(void);
/* Writes everything, the counts of repeats too. */
void audit_settle(void);
