/* Private to the keeper: one connection to the control socket. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/caller.h"
#include "proxy/keeper/keeper.h"

#include <jansson.h>

struct session {
    struct list link;
    struct keeper *keeper;
    struct channel *channel; /* NULL once it is let go; it then stays only for its sandbox's open requests */
    int connection;          /* the channel's socket */
    struct caller caller;
    bool is_ended; /* it only waits to be freed */
    bool is_owner; /* the launcher of a private proxy */

    char sandbox[NETWORK_NAME_LIMIT + 1]; /* the one that it attached or watches, or "" */
    char profile[NETWORK_NAME_LIMIT + 1];
    char label[NETWORK_NAME_LIMIT + 1];
    bool is_network;
    bool hears_refusals;
    uint64_t spec_serial;           /* of the config whose spec it asked for; 0 if it asked another proxy */
    int sockets[2];                 /* -1 unless it attached one; kept for the next worker */
    struct event *first_traffic[2]; /* on those, for a private proxy */
    time_t attached;
    struct arena arena;
    string_vector grants;

    uint64_t awaited_serial; /* it is answered after this sync; 0 if none */
    json_t *counts;          /* by tenant, while it awaits the status */
    char status[32];         /* for its "end" line; empty if it owes none */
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

struct session *session_find(struct keeper *keeper, struct slice sandbox); /* an attached one, or NULL */

/* Only a session's own channel frees it, unless it has none. So what it asks for can end it, and any other.
 */
struct session *session_new(struct keeper *keeper, int socket);
void session_end(struct session *session);
/* Hangs up on it, and keeps its sandbox for the requests that are open. Not from its own handler. */
void session_let_go(struct session *session);
/* Whether the policy lets it have the sandbox that it has. */
bool session_is_permitted(const struct session *session);
void session_announce(const struct session *session);
/* The launcher of a started sandbox hears them, unless its spec is that of this policy. */
void session_update_guarded_paths(const struct session *session);

/* A command's request. It is answered once the worker has acted on it. */
bool session_administer(struct session *session, const struct control_message *message, struct error *error);
