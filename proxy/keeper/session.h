/* A session is one connection to the control socket: from a launcher, a network's holder or a command. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/audit_event.h"
#include "proxy/keeper/caller.h"
#include "proxy/keeper/keeper.h"
#include "proxy/keeper/label.h"

#define SESSION_NO_ROOM "the proxy cannot take another sandbox: it has too many open files"

struct session {
    struct list link;
    struct keeper *keeper;
    struct channel *channel; /* NULL after session_let_go() */
    int connection;          /* the channel's socket */
    struct caller caller;
    bool is_ended; /* session_end() was called; it only waits to be freed */
    bool is_owner; /* the launcher of a private proxy */

    char sandbox[NETWORK_NAME_LIMIT + 1]; /* the one that it attached or watches, or "" */
    char profile[NETWORK_NAME_LIMIT + 1];
    struct label label;
    bool is_network;
    bool is_finished; /* its launcher or holder has said that the sandbox is over */
    bool hears_refusals;
    bool is_entered;                /* its sandbox stays, or `netpolicy exec` has run a command in it */
    uint64_t unrecorded;            /* refusals passed on; it may not send more CONTROL_RECORDED than these */
    uint64_t spec_serial;           /* the config_serial of its spec; 0 if another proxy sent that */
    int sockets[2];                 /* the sandbox's TCP and UDP sockets, or -1 */
    int peer_channel;               /* to a container's holder, or -1 */
    struct event *first_traffic[2]; /* they wake a private proxy's worker */
    time_t attached;
    struct spend budget_flags;
    struct arena arena;
    string_vector grants;

    uint64_t awaited_serial;      /* the sync after which it gets its answer, or 0 */
    struct status_counts *counts; /* NULL unless it waits for the status */
    char status[32];              /* for the "end" event; empty unless that is still to be written */
    struct control_number exit_code;
};

static inline struct session *session_of(struct list *link) {
    return CONTAINER_OF(link, struct session, link);
}

static inline bool session_is_attached(const struct session *session) {
    return session->sockets[0] >= 0;
}

static inline bool session_has_started(const struct session *session) {
    return session->status[0];
}

/* In session.c. */

/* Returns the session that has attached this sandbox, or NULL. */
struct session *session_find(struct keeper *keeper, struct slice sandbox);
/* Of a sandbox that is attached, or lately was. Any other tenant's is empty. */
const struct label *session_find_label(struct keeper *keeper, const char *sandbox);
/* The sandbox's own budget. On a shared proxy its flags can only lower the profile's. */
struct spend session_spending_limit(const struct session *session);
/* Gives the worker the session's sandbox and its sockets. */
void session_announce(const struct session *session);
/* Tells the worker, once, that the sandbox has been entered. */
void session_note_entry(struct session *session);
/* Sends the guarded paths to the launcher of a started sandbox, unless its spec came from the current config.
 */
void session_update_guarded_paths(const struct session *session);
/* Takes the sandbox away from the worker, and ends its leases and grants. The connection stays open. */
void session_detach(struct session *session);
/* For a container, notes in the ledger that it runs now. */
void session_renew_retention(const struct session *session);
/* Writes an event about the session's sandbox in the audit log. Either detail may be zeroed. */
void session_audit(const struct session *session, const char *event, struct event_detail first,
                   struct event_detail second);
/* Writes the sandbox's "end" event, if it has started and that is not yet written. */
void session_audit_end(struct session *session);
/* Detaches the sandbox and shuts the connection down. The session is freed when its channel reports that, or
 * at once if it has no channel. So a session's handler may safely end any session, even its own. */
void session_end(struct session *session);
/* Closes the connection, but keeps the sandbox attached for the requests that are open. A session with no
 * sandbox is freed. The session's own handler must not call this. */
void session_let_go(struct session *session);
void session_free(struct session *session);

/* In session_access.c. */

/* Whether its caller could read the proxy's secrets anyway, or is a holder that root started. */
bool session_is_trusted(const struct session *session);
/* Returns why the caller may not stay connected, or NULL if it may. */
const char *session_objection(const struct session *session);
/* Returns the wanted profile or, for a pod or a named network, the one that the policy gives it.
 * Returns NULL if there is no such profile or the caller may not use it. */
const struct profile *session_choose_profile(const struct session *session, struct slice wanted,
                                             struct slice network_name, struct error *error);
/* Tells a container's holder which ports `profile` lets others connect to. NULL stands for none. */
void session_send_inbound(const struct session *session, const struct profile *profile);
/* Ends the session and returns false, unless the current policy still allows the caller its connection, and
 * its sandbox with the same profile. */
bool session_follow_policy(struct session *session);

/* In session_requests.c. */

/* Takes the socket, and answers the requests that arrive on it. */
struct session *session_new(struct keeper *keeper, int socket);

/* In administer.c. */

/* Gives an attached sandbox a rule's URL, or a scope as in conf/judging/scope.h, until it ends. */
bool session_add_grant(struct session *target, const char *grant, struct error *error);
/* Acts on a request from a command such as `credproxy reload`. The caller sends the answer. */
bool session_administer(struct session *session, const struct control_message *message, struct error *error);
