#include "proxy/keeper/sessions.h"

#include "base/process.h"
#include "proxy/audit/event.h"
#include "proxy/io/channel.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/terms.h"

#include <stdlib.h>
#include <unistd.h>

#define NO_ROOM "the proxy cannot take another sandbox: it has too many open files"

struct session {
    struct list link;
    struct keeper *keeper;
    struct channel *channel;
    uid_t peer;
    char sandbox[NETWORK_NAME_LIMIT + 1]; /* the one that it attached or watches, or "" */
    bool hears_refusals;
    int sockets[2];          /* -1 unless it attached one; kept for the next worker */
    uint64_t awaited_serial; /* it is answered after this sync; 0 if none */
    char label[NETWORK_NAME_LIMIT + 1];
    char status[32]; /* for its "end" line; empty if it owes none */
    struct control_number exit_code;
};

static struct session *session_of(struct list *link) {
    return CONTAINER_OF(link, struct session, link);
}

static bool is_attached(const struct session *session) {
    return session->sockets[0] >= 0;
}

static struct session *find_attached(struct keeper *keeper, struct slice name) {
    list_each (link, &keeper->sessions)
        if (is_attached(session_of(link)) && slice_equals(name, slice_of(session_of(link)->sandbox)))
            return session_of(link);
    return NULL;
}

static void announce(const struct session *session) {
    supervisor_broadcast(session->keeper,
                         &(struct control_message){CONTROL_ADD_SANDBOX,
                                                   {slice_of(session->sandbox)},
                                                   {session->sockets[0], session->sockets[1]},
                                                   2});
}

static void detach(struct session *session) {
    if (is_attached(session))
        supervisor_broadcast(session->keeper,
                             &(struct control_message){CONTROL_REMOVE_SANDBOX, {slice_of(session->sandbox)}});
    descriptor_close(&session->sockets[0]);
    descriptor_close(&session->sockets[1]);
}

static bool is_network(const struct policy *policy, struct slice name) {
    return network_find(&policy->networks, name) != NULL;
}

static bool take_name(struct session *session, struct slice name, struct error *error) {
    return (!session->sandbox[0] && slice_is_word(name, "-_.") &&
            slice_to_string(name, session->sandbox, sizeof session->sandbox)) ||
           fail(error, "the proxy cannot use that sandbox name");
}

static bool attach(struct session *session, struct control_message *message, struct error *error) {
    struct slice name = message->fields[0];
    bool claims_network = message->type == CONTROL_ATTACH_NETWORK;
    if (claims_network && !is_network(session->keeper->policy, name))
        return fail(error, "the proxy's policy has no network '%.*s'; restart the proxy", SLICE_ARGS(name));
    if (claims_network && session->peer != HOLDER_ID)
        return fail(error, "only `netpolicy apply` attaches a network");
    bool is_reserved = is_network(session->keeper->policy, name) || slice_equals(name, SLICE("anonymous"));
    if ((!claims_network && is_reserved) || find_attached(session->keeper, name))
        return fail(error, "the name '%.*s' is in use on this proxy", SLICE_ARGS(name));
    if (message->descriptor_count != 2)
        return fail(error, NO_ROOM);
    if (!take_name(session, name, error))
        return false;
    session->hears_refusals = !claims_network;
    session->sockets[0] = descriptor_take(&message->descriptors[0]);
    session->sockets[1] = descriptor_take(&message->descriptors[1]);
    announce(session);
    return true;
}

static void record(const struct session *session, const char *event, struct event_detail first,
                   struct event_detail second) {
    audit_event(
        session->keeper->audit, event,
        (struct event_detail[]){
            {"sandbox", slice_of(session->sandbox)}, {"name", slice_of(session->label)}, first, second, {0}});
}

static void record_end(struct session *session) {
    if (session->status[0])
        record(session, "end", (struct event_detail){"status", slice_of(session->status)},
               (struct event_detail){"exit_code", slice_of(session->exit_code.digits), true});
    session->status[0] = 0;
}

/* False if the message is not mere news. */
static bool take_news(struct session *session, const struct control_message *message) {
    struct control_number user;
    if (message->type == CONTROL_STARTED) {
        slice_to_string(message->fields[0], session->label, sizeof session->label);
        strcpy(session->status, "lost");
        if (message->fields[1].length) /* else it started under an earlier proxy */
            record(session, "start", (struct event_detail){"command", message->fields[1]},
                   (struct event_detail){"uid", control_format_number(&user, session->peer), true});
    } else if (message->type == CONTROL_LIMIT_HIT) {
        record(session, "limit", (struct event_detail){"limit", message->fields[0]},
               (struct event_detail){0});
    }
    return message->type == CONTROL_STARTED || message->type == CONTROL_LIMIT_HIT;
}

static bool watch(struct session *session, struct slice name, struct error *error) {
    if (session->peer != 0 && session->peer != geteuid())
        return fail(error, "only root and the proxy's own user may watch a network");
    if (!is_network(session->keeper->policy, name))
        return fail(error, "the proxy's policy has no network '%.*s'", SLICE_ARGS(name));
    if (!find_attached(session->keeper, name))
        return fail(error, "the network '%.*s' is not attached to this proxy; see `netpolicy status`",
                    SLICE_ARGS(name));
    session->hears_refusals = true;
    return take_name(session, name, error);
}

/* Each of these is answered once the worker has acted on it. */
static bool act(struct session *session, struct control_message *message, struct error *error) {
    switch (message->type) {
    case CONTROL_ATTACH_SANDBOX:
    case CONTROL_ATTACH_NETWORK:
        return attach(session, message, error);
    case CONTROL_WATCH:
        return watch(session, message->fields[0], error);
    case CONTROL_FINISH:
        slice_to_string(message->fields[0], session->status, sizeof session->status);
        slice_to_string(message->fields[1], session->exit_code.digits, sizeof session->exit_code.digits);
        detach(session);
        return true;
    case CONTROL_TOKENS_CHANGED:
        return supervisor_send_tokens(session->keeper, error);
    default:
        return fail(error, "the proxy does not know this request; are both programs of one release?");
    }
}

static void session_free(struct session *session) {
    record_end(session);
    detach(session);
    channel_free(session->channel);
    list_remove(&session->link);
    free(session);
}

static void on_message(void *owner, struct control_message *message) {
    struct session *session = owner;
    struct keeper *keeper = session->keeper;
    struct error error;
    if (message && take_news(session, message))
        return;
    if (!message) {
        session_free(session);
        if (keeper->is_private)
            event_base_loopbreak(keeper->base);
    } else if (!(message->type == CONTROL_GET_TERMS ? terms_send(keeper, session->channel, &error)
                                                    : act(session, message, &error))) {
        channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    } else if (message->type != CONTROL_GET_TERMS) {
        session->awaited_serial = supervisor_sync(keeper);
    }
}

void sessions_add(void *keeper, int socket) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct session *session = memory_new(sizeof *session);
    *session = (struct session){.keeper = keeper, .peer = peer.uid, .sockets = {-1, -1}};
    session->channel = channel_new(session->keeper->base, socket, on_message, session);
    list_append(&session->keeper->sessions, &session->link);
}

void sessions_close_all(struct keeper *keeper) {
    list_each (link, &keeper->sessions) {
        session_of(link)->status[0] = 0; /* it goes on without us */
        session_free(session_of(link));
    }
}

void sessions_announce_all(struct keeper *keeper) {
    list_each (link, &keeper->sessions)
        if (is_attached(session_of(link)))
            announce(session_of(link));
}

void sessions_on_synced(struct keeper *keeper, uint64_t serial) {
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (session->awaited_serial && session->awaited_serial <= serial) {
            if (session->exit_code.digits[0]) /* after the lines of its requests */
                record_end(session);
            session->awaited_serial = 0;
            channel_send(session->channel, &(struct control_message){CONTROL_DONE});
        }
    }
}

void sessions_on_lost(struct keeper *keeper, struct slice sandbox) {
    struct session *session = find_attached(keeper, sandbox);
    if (!session)
        return;
    detach(session);
    session->awaited_serial = 0;
    channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {SLICE(NO_ROOM)}});
}

void sessions_on_refusal(struct keeper *keeper, const struct control_message *refusal) {
    struct control_message note = *refusal;
    note.descriptor_count = 0;
    list_each (link, &keeper->sessions) {
        const struct session *session = session_of(link);
        if (session->hears_refusals && slice_equals(note.fields[0], slice_of(session->sandbox)))
            channel_offer(session->channel, &note);
    }
}
