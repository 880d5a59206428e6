/* The state of one session, its lines in the audit log, and its end. */
#include "proxy/keeper/session.h"

#include "proxy/common/event/loop.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/keeper/ledger/retention.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/spec.h"
#include "proxy/keeper/status.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"

#include <stdlib.h>
#include <sys/param.h>

struct session *session_find(struct keeper *keeper, struct slice name) {
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)) && slice_equals(name, slice_of(session_of(link)->sandbox)))
            return session_of(link);
    return NULL;
}

/* If a launcher or holder is killed, its sandbox's last calls and questions end after its session has. There
 * is room for all the pods of a node. */
static struct ended_sandbox {
    char id[NETWORK_NAME_LIMIT + 1];
    struct label label;
} ended[256];
static size_t ended_count;

static void remember_label(const struct session *session) {
    if (!session->label.text[0] || !session->sandbox[0] || session->is_network)
        return;
    struct ended_sandbox *slot = &ended[ended_count++ % COUNT_OF(ended)];
    memcpy(slot->id, session->sandbox, sizeof slot->id);
    slot->label = session->label;
}

const struct label *session_find_label(struct keeper *keeper, const char *sandbox) {
    static const struct label none;
    const struct session *attached = session_find(keeper, slice_of(sandbox));
    if (attached && !attached->is_network)
        return &attached->label;
    list_each (link, &keeper->sessions)
        if (!session_of(link)->is_network && strcmp(session_of(link)->sandbox, sandbox) == 0)
            return &session_of(link)->label;
    for (size_t age = 1; age <= MIN(ended_count, COUNT_OF(ended)); age++) {
        const struct ended_sandbox *slot = &ended[(ended_count - age) % COUNT_OF(ended)];
        if (strcmp(slot->id, sandbox) == 0)
            return &slot->label;
    }
    return &none;
}

/* Several launchers share a named network, so none of them is waited for. */
static bool is_awaited(const struct session *session) {
    return session->is_entered && session_is_attached(session);
}

/* The policy's `sandbox` is for each run, and a named network is many. */
static struct spend overriding_flags(const struct session *session) {
    struct spend flags = session->budget_flags;
    if (session->is_network)
        return (struct spend){UNLIMITED, UNLIMITED};
    return session->is_owner ? flags
                             : (struct spend){flags.tokens == UNLIMITED ? 0 : flags.tokens,
                                              flags.usd == UNLIMITED ? 0 : flags.usd};
}

struct spend session_spending_limit(const struct session *session) {
    const struct profile *profile = policy_profile(session->keeper->policy, slice_of(session->profile));
    const struct sandbox_settings *settings = profile ? &profile->sandbox : &(struct sandbox_settings){0};
    struct spend chosen = sandbox_budget(settings, overriding_flags(session));
    struct spend ceiling = session->is_owner ? chosen : sandbox_budget(settings, (struct spend){0});
    return (struct spend){ceiling.tokens ? MIN(chosen.tokens, ceiling.tokens) : chosen.tokens,
                          ceiling.usd ? MIN(chosen.usd, ceiling.usd) : chosen.usd};
}

void session_renew_retention(const struct session *session) {
    if (session->label.is_container && session->keeper->policy->state)
        retention_renew(session->keeper->policy->state, session->sandbox);
}

void session_announce(const struct session *session) {
    struct sandbox_traits traits;
    memset(&traits, 0, sizeof traits); /* its padding goes to the worker too */
    traits.budget_flags = overriding_flags(session);
    traits.is_entered = is_awaited(session);
    traits.has_trusted_peers = session_is_trusted(session);
    AUTO_BUFFER struct buffer names = {0};
    label_write_container(&(struct json_writer){&names}, &session->label);
    supervisor_broadcast(session->keeper,
                         &(struct control_message){
                             CONTROL_ADD_SANDBOX,
                             {slice_of(session->sandbox), slice_of(session->profile), buffer_slice(&names),
                              SLICE_OF_STRUCT(traits)},
                             .descriptors = {session->sockets[0], session->sockets[1], session->peer_channel},
                             .descriptor_count = 2 + (session->peer_channel >= 0)});
}

void session_note_entry(struct session *session) {
    if (session->is_entered)
        return;
    session->is_entered = true;
    supervisor_broadcast(session->keeper,
                         &(struct control_message){
                             CONTROL_SANDBOX_ENTERED,
                             {slice_of(session->sandbox), slice_of(is_awaited(session) ? "entered" : "")}});
}

void session_update_guarded_paths(const struct session *session) {
    if (session_has_started(session) && session->spec_serial != session->keeper->config_serial)
        spec_visit_guarded_paths(session->keeper->policy, channel_send_to, session->channel);
}

void session_detach(struct session *session) {
    struct keeper *keeper = session->keeper;
    if (!session_is_attached(session))
        return;
    session_renew_retention(session);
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
    descriptor_close(&session->peer_channel);
}

void session_audit(const struct session *session, const char *event, struct event_detail first,
                   struct event_detail second) {
    audit_event(session->keeper, event, session->sandbox,
                (struct event_detail[]){{"name", label_plain_name(&session->label)},
                                        {"profile", slice_of(session->profile)},
                                        first,
                                        second,
                                        {0}});
}

void session_audit_end(struct session *session) {
    if (session_has_started(session))
        session_audit(
            session, "end", (struct event_detail){"status", slice_of(session->status)},
            (struct event_detail){"exit_code", slice_of(session->exit_code.digits), .is_number = true});
    session->status[0] = 0;
}

void session_free(struct session *session) {
    session_audit_end(session);
    remember_label(session);
    session_detach(session);
    channel_free(session->channel);
    list_remove(&session->link);
    status_discard(session);
    arena_free(&session->arena);
    free(session->caller.groups);
    free(session);
}

void session_end(struct session *session) {
    session->status[0] = 0; /* the sandbox may live on, so it gets no "end" event */
    if (!session->channel) {
        session_free(session);
        return;
    }
    session_detach(session);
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
