#include "proxy/keeper/sessions.h"

#include "base/process.h"
#include "proxy/common/event/channel.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/audit_event.h"
#include "proxy/keeper/handover.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/spec.h"
#include "proxy/keeper/status.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"

#include <stdlib.h>
#include <unistd.h>

#define NO_ROOM "the proxy cannot take another sandbox: it has too many open files"

enum {
    USER_SESSION_LIMIT = 1024, /* for one who does not administer */
    MISMATCH_LOG_MS = 1 * MINUTES,
    WORKER_DELAY_MS = 10, /* after the command starts, so that it is ready for the first request */
};

struct session *session_find(struct keeper *keeper, struct slice name) {
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)) && slice_equals(name, slice_of(session_of(link)->sandbox)))
            return session_of(link);
    return NULL;
}

void session_announce(const struct session *session) {
    supervisor_broadcast(session->keeper,
                         &(struct control_message){CONTROL_ADD_SANDBOX,
                                                   {slice_of(session->sandbox), slice_of(session->profile)},
                                                   {session->sockets[0], session->sockets[1]},
                                                   2});
}

void session_update_guarded_paths(const struct session *session) {
    if (session_has_started(session) && session->spec_serial != session->keeper->config_serial)
        spec_visit_guarded_paths(session->keeper->policy, channel_send_to, session->channel);
}

static void detach(struct session *session) {
    struct keeper *keeper = session->keeper;
    if (!session_is_attached(session))
        return;
    supervisor_broadcast(keeper,
                         &(struct control_message){CONTROL_REMOVE_SANDBOX, {slice_of(session->sandbox)}});
    takeover_tell(keeper, &(struct control_message){CONTROL_SANDBOX_ENDED, {slice_of(session->sandbox)}});
    secret_store_end_tenant(keeper->secrets, session->sandbox);
    if (session->grants.count && !keeper->is_private)
        event_add_after(keeper->grants_ended, 0);
    for (size_t i = 0; i < COUNT_OF(session->sockets); i++) {
        if (session->is_owner)
            event_free(session->first_traffic[i]);
        descriptor_close(&session->sockets[i]);
    }
}

/* A network has the profile that the policy gives it. NULL on error. */
static const struct profile *choose_profile(const struct session *session, struct slice wanted,
                                            struct slice network_name, struct error *error) {
    const struct policy *policy = session->keeper->policy;
    const struct network *network = network_find(&policy->networks, network_name);
    const struct profile *profile = policy_profile(policy, network ? slice_of(network->profile) : wanted);
    if (network_name.length && !network)
        error_set(error, "the proxy's policy has no network '%.*s'; run `credproxy reload`",
                  SLICE_ARGS(network_name));
    else if (!profile)
        policy_require_profile(policy, wanted, error);
    else if (network ? session->caller.user == HOLDER_ID || caller_administers(&session->caller)
                     : caller_may_launch(&session->caller, profile))
        return profile;
    else
        error_set(error, "you are in none of the `groups` that may launch with %s%s",
                  profile->name[0] ? "the profile " : "the policy's top level; try --profile", profile->name);
    return NULL;
}

static bool is_network(const struct policy *policy, struct slice name) {
    return network_find(&policy->networks, name) != NULL;
}

static bool take_name(struct session *session, struct slice name, struct error *error) {
    return (!session->sandbox[0] && slice_is_word(name, "-_.") &&
            slice_to_string(name, session->sandbox, sizeof session->sandbox)) ||
           fail(error, "the proxy cannot use that sandbox name");
}

static void on_first_traffic(evutil_socket_t socket, short what, void *keeper) {
    supervisor_wake(keeper, 0);
}

static void take_sockets(struct session *session, struct control_message *message) {
    for (size_t i = 0; i < COUNT_OF(session->sockets); i++) {
        session->sockets[i] = descriptor_take(&message->descriptors[i]);
        if (session->is_owner) {
            session->first_traffic[i] = memory_require(event_new(session->keeper->base, session->sockets[i],
                                                                 EV_READ, on_first_traffic, session->keeper));
            event_add(session->first_traffic[i], NULL);
        }
    }
}

static bool attach(struct session *session, struct control_message *message, struct error *error) {
    struct slice name = message->fields[0];
    bool claims_network = message->type == CONTROL_ATTACH_NETWORK;
    const struct profile *profile =
        choose_profile(session, message->fields[1], claims_network ? name : SLICE(""), error);
    if (!profile)
        return false;
    if (claims_network && session->caller.user != HOLDER_ID)
        return fail(error, "only `netpolicy apply` attaches a network");
    bool is_reserved = is_network(session->keeper->policy, name) || slice_equals(name, SLICE(ANONYMOUS_NAME));
    if ((!claims_network && is_reserved) ||
        policy_profile_with_grants(session->keeper->policy, slice_of(profile->name), name) != profile ||
        session_find(session->keeper, name))
        return fail(error, "the name '%.*s' is in use on this proxy", SLICE_ARGS(name));
    if (message->descriptor_count != 2)
        return fail(error, NO_ROOM);
    if (!take_name(session, name, error))
        return false;
    session->hears_refusals = !claims_network;
    session->is_network = claims_network;
    session->attached = time(NULL);
    slice_to_string(slice_of(profile->name), session->profile, sizeof session->profile);
    take_sockets(session, message);
    session_announce(session);
    return true;
}

static void record(const struct session *session, const char *event, struct event_detail first,
                   struct event_detail second) {
    audit_event(session->keeper->audit, event,
                (struct event_detail[]){{"sandbox", slice_of(session->sandbox)},
                                        {"name", slice_of(session->label)},
                                        {"profile", slice_of(session->profile)},
                                        first,
                                        second,
                                        {0}});
}

static void record_end(struct session *session) {
    if (session_has_started(session))
        record(session, "end", (struct event_detail){"status", slice_of(session->status)},
               (struct event_detail){"exit_code", slice_of(session->exit_code.digits), true});
    session->status[0] = 0;
}

/* False if the message is not mere news. */
static bool take_news(struct session *session, const struct control_message *message) {
    struct control_number user;
    if (!session->sandbox[0])
        return false;
    if (message->type == CONTROL_STARTED) {
        if (slice_is_word(message->fields[0], "-_."))
            slice_to_string(message->fields[0], session->label, sizeof session->label);
        strcpy(session->status, "lost");
        supervisor_wake(session->keeper, WORKER_DELAY_MS);
        session_update_guarded_paths(session);
        if (message->fields[1].length) /* else it started under an earlier proxy */
            record(session, "start", (struct event_detail){"command", message->fields[1]},
                   (struct event_detail){"uid", control_format_number(&user, session->caller.user), true});
    } else if (message->type == CONTROL_LIMIT_HIT) {
        record(session, "limit", (struct event_detail){"limit", message->fields[0]},
               (struct event_detail){0});
    }
    return message->type == CONTROL_STARTED || message->type == CONTROL_LIMIT_HIT;
}

static bool watch(struct session *session, struct slice name, struct error *error) {
    if (!caller_administers(&session->caller))
        return fail(error, "only root and the proxy's own user may watch a network");
    if (!is_network(session->keeper->policy, name))
        return fail(error, "the proxy's policy has no network '%.*s'", SLICE_ARGS(name));
    if (!session_find(session->keeper, name))
        return fail(error, "the network '%.*s' is not attached to this proxy; run `netpolicy apply`",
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
    default:
        return session_administer(session, message, error);
    }
}

static void session_free(struct session *session) {
    record_end(session);
    detach(session);
    channel_free(session->channel);
    list_remove(&session->link);
    json_decref(session->counts);
    arena_free(&session->arena);
    free(session->caller.groups);
    free(session);
}

void session_end(struct session *session) {
    session->status[0] = 0; /* it goes on without us */
    if (!session->channel) {
        session_free(session);
        return;
    }
    detach(session);
    session->is_ended = true;
    shutdown(session->connection, SHUT_RDWR);
}

void session_let_go(struct session *session) {
    channel_free(session->channel);
    session->channel = NULL;
    session->status[0] = 0;
    session->hears_refusals = false;
    session->awaited_serial = 0;
    if (!session_is_attached(session))
        session_free(session);
}

/* In the caller's version, so that an older program can show it. A holder has nowhere to, so we log it too.
 */
static void refuse_version(struct session *session, uint8_t version) {
    static uint64_t next_log;
    struct error error;
    control_explain_mismatch(&error, CONTROL_VERSION, version);
    channel_send(session->channel,
                 &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}, .version = version});
    if (clock_now() >= next_log && !session->keeper->is_private) {
        log_line("refused process %d: %s", session->caller.process, error.text);
        next_log = clock_now() + MISMATCH_LOG_MS;
    }
    session_end(session);
}

static bool send_spec(struct session *session, const struct control_message *request, struct error *error) {
    const struct profile *profile = choose_profile(session, request->fields[0], request->fields[1], error);
    session->spec_serial = session->keeper->config_serial;
    return profile && spec_send(session->keeper, profile, session->channel, error);
}

static bool answer(struct session *session, struct control_message *message, struct error *error) {
    if (message->type == CONTROL_GET_SPEC)
        return send_spec(session, message, error);
    if (message->type == CONTROL_SUCCEED)
        return handover_begin(session, message->fields[0], error);
    if (!act(session, message, error))
        return false;
    session->awaited_serial = supervisor_sync(session->keeper);
    return true;
}

static void on_message(void *owner, struct control_message *message) {
    struct session *session = owner;
    struct error error;
    if (!message || session->is_ended) {
        if (session->is_owner)
            event_base_loopbreak(session->keeper->base);
        session_free(session);
    } else if (message->type == CONTROL_FOREIGN) {
        refuse_version(session, message->version);
    } else if (message->type == CONTROL_HELLO || take_news(session, message)) {
        return;
    } else if (!answer(session, message, &error)) {
        channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    } else if (message->type == CONTROL_SUCCEED) { /* the handover has the connection now */
        session_free(session);
    }
}

struct session *session_new(struct keeper *keeper, int socket) {
    struct session *session = memory_new(sizeof *session);
    *session = (struct session){
        .keeper = keeper, .connection = socket, .caller = caller_of(socket), .sockets = {-1, -1}};
    session->channel = channel_new(keeper->base, socket, on_message, session);
    list_append(&keeper->sessions, &session->link);
    return session;
}

static const char *objection_to(const struct session *session) {
    struct keeper *keeper = session->keeper;
    if (caller_administers(&session->caller) || (session->caller.user == HOLDER_ID && !keeper->is_private))
        return NULL;
    bool may_launch = false;
    size_t count = 0;
    vector_each (profile, &keeper->policy->profiles)
        may_launch = may_launch || (!keeper->is_private && caller_may_launch(&session->caller, *profile));
    list_each (link, &keeper->sessions)
        count += session_of(link)->caller.user == session->caller.user;
    if (!may_launch)
        return "you are in none of the `groups` of the proxy's policy";
    return count > USER_SESSION_LIMIT ? "one user may have at most 1024 sandboxes on a proxy" : NULL;
}

void sessions_add(void *keeper, int socket) {
    struct session *session = session_new(keeper, socket);
    const char *objection = objection_to(session);
    if (objection) {
        channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {slice_of(objection)}});
        session_free(session);
    }
}

void sessions_add_owner(struct keeper *keeper, int socket) {
    session_new(keeper, socket)->is_owner = true;
}

string_vector sessions_list_grants(struct keeper *keeper, struct arena *arena) {
    string_vector grants = {0};
    list_each (link, &keeper->sessions) {
        const struct session *session = session_of(link);
        for (size_t i = 0; session_is_attached(session) && i < session->grants.count; i++)
            vector_push(arena, &grants,
                        arena_format(arena, "%s %s %s", session->sandbox, session->profile,
                                     session->grants.items[i]));
    }
    return grants;
}

bool session_is_permitted(const struct session *session) {
    struct error ignored;
    if (!session_is_attached(session))
        return !objection_to(session);
    const struct profile *profile =
        choose_profile(session, slice_of(session->profile),
                       session->is_network ? slice_of(session->sandbox) : SLICE(""), &ignored);
    return profile && strcmp(profile->name, session->profile) == 0;
}

void sessions_end_unpermitted(struct keeper *keeper) {
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (session_is_attached(session) && !session->is_owner && !session_is_permitted(session))
            session_end(session);
    }
}

static void send_to_started(void *keeper, const struct control_message *term) {
    list_each (link, &((struct keeper *)keeper)->sessions)
        if (session_has_started(session_of(link)))
            channel_send(session_of(link)->channel, term);
}

void sessions_send_guarded_paths(struct keeper *keeper) {
    spec_visit_guarded_paths(keeper->policy, send_to_started, keeper);
}

void sessions_let_go(struct keeper *keeper) {
    list_each (link, &keeper->sessions)
        if (!session_of(link)->is_owner)
            session_let_go(session_of(link));
}

void sessions_close_all(struct keeper *keeper) {
    list_each (link, &keeper->sessions) {
        session_of(link)->status[0] = 0; /* it goes on without us */
        session_free(session_of(link));
    }
}

void sessions_announce_all(struct keeper *keeper) {
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)))
            session_announce(session_of(link));
}

void sessions_on_synced(struct keeper *keeper, uint64_t serial) {
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (session->awaited_serial && session->awaited_serial <= serial) {
            if (session->exit_code.digits[0]) /* after the lines of its requests */
                record_end(session);
            session->awaited_serial = 0;
            if (session->counts)
                status_send(session);
            else
                channel_send(session->channel, &(struct control_message){CONTROL_DONE});
        }
    }
}

void sessions_on_lost(struct keeper *keeper, struct slice sandbox) {
    struct session *session = session_find(keeper, sandbox);
    if (!session || !session->channel)
        return;
    detach(session);
    session->awaited_serial = 0;
    channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {SLICE(NO_ROOM)}});
}

void sessions_pass_on(struct keeper *keeper, const struct control_message *note) {
    struct control_message copy = *note;
    copy.descriptor_count = 0;
    handover_pass_on(keeper, &copy);
    list_each (link, &keeper->sessions) {
        const struct session *session = session_of(link);
        if (session->hears_refusals && slice_equals(note->fields[0], slice_of(session->sandbox)))
            (note->type == CONTROL_LEARNED && session->is_owner ? channel_send
                                                                : channel_offer)(session->channel, &copy);
    }
}
