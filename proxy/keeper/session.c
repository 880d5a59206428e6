/* The state of one session, its lines in the audit log, and its end. */
#include "proxy/keeper/session.h"

#include "proxy/common/event/loop.h"
#include "proxy/keeper/calls.h"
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

/* Several launchers share a named network, so none of them is waited for. */
static struct slice describe_entry(const struct session *session) {
    return slice_of(session->is_entered && session_is_attached(session) ? "entered" : "");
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

void session_announce(const struct session *session) {
    struct spend flags = overriding_flags(session);
    supervisor_broadcast(session->keeper,
                         &(struct control_message){CONTROL_ADD_SANDBOX,
                                                   {slice_of(session->sandbox), slice_of(session->profile),
                                                    describe_entry(session), SLICE_OF_STRUCT(flags)},
                                                   .descriptors = {session->sockets[0], session->sockets[1]},
                                                   .descriptor_count = 2});
}

void session_note_entry(struct session *session) {
    if (session->is_entered)
        return;
    session->is_entered = true;
    supervisor_broadcast(session->keeper,
                         &(struct control_message){CONTROL_SANDBOX_ENTERED,
                                                   {slice_of(session->sandbox), describe_entry(session)}});
}

void session_update_guarded_paths(const struct session *session) {
    if (session_has_started(session) && session->spec_serial != session->keeper->config_serial)
        spec_visit_guarded_paths(session->keeper->policy, channel_send_to, session->channel);
}

void session_detach(struct session *session) {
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

void session_audit(const struct session *session, const char *event, struct event_detail first,
                   struct event_detail second) {
    audit_event(session->keeper->audit, event,
                (struct event_detail[]){{"sandbox", slice_of(session->sandbox)},
                                        {"name", slice_of(session->label)},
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
    calls_note_end(session);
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
