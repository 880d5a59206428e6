#include "proxy/keeper/sessions.h"

#include "proxy/keeper/budgets.h"
#include "proxy/keeper/calls.h"
#include "proxy/keeper/handover.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/spec.h"
#include "proxy/keeper/status.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"

enum {
    TICKET_SIZE_LIMIT = 32
};

void sessions_add(void *keeper, int socket) {
    struct session *session = session_new(keeper, socket);
    const char *objection = session_objection(session);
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
                        arena_format(arena, "%s %s%s %s", session->sandbox,
                                     session->label.is_container ? IMAGE_PROFILE_PREFIX : "",
                                     session->profile, session->grants.items[i]));
    }
    return grants;
}

void sessions_end_unpermitted(struct keeper *keeper) {
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (session_is_attached(session) && !session->is_owner)
            session_follow_policy(session);
    }
}

static void send_to_started(void *keeper, const struct control_message *message) {
    list_each (link, &((struct keeper *)keeper)->sessions)
        if (session_has_started(session_of(link)))
            channel_send(session_of(link)->channel, message);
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
        session_of(link)->status[0] = 0; /* the sandbox may live on, so it gets no "end" event */
        session_free(session_of(link));
    }
}

void sessions_announce_all(struct keeper *keeper) {
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)))
            session_announce(session_of(link));
}

/* By now the worker has logged all of the sandbox's requests, and settled its calls. A container's budget
 * stays, since its engine may start it again. */
static void conclude(struct session *session) {
    if (session->label.is_container)
        budgets_forget_containers(session->keeper);
    else if (session_has_started(session) && !session->is_network && calls_tell_launcher(session))
        budgets_end_sandbox(session);
    session_audit_end(session);
}

void sessions_on_synced(struct keeper *keeper, uint64_t serial) {
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (session->awaited_serial && session->awaited_serial <= serial) {
            if (session->is_finished)
                conclude(session);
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
    session_detach(session);
    session->awaited_serial = 0;
    channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {SLICE(SESSION_NO_ROOM)}});
}

void sessions_pass_on(struct keeper *keeper, const struct control_message *note) {
    struct control_message copy = *note;
    copy.descriptor_count = 0;
    handover_pass_on(keeper, &copy);
    list_each (link, &keeper->sessions) {
        struct session *session = session_of(link);
        if (!session->hears_refusals || !slice_equals(note->fields[0], slice_of(session->sandbox)))
            continue;
        session->unrecorded += slice_has(note->fields[3], 0);
        (note->type == CONTROL_LEARNED && session->is_owner ? channel_send : channel_offer)(session->channel,
                                                                                            &copy);
    }
}

void sessions_on_recorded(struct keeper *keeper, struct slice sandbox, struct slice ticket) {
    struct control_message news = {CONTROL_RECORDED, {sandbox, slice_first(ticket, TICKET_SIZE_LIMIT)}};
    supervisor_broadcast(keeper, &news);
    takeover_tell(keeper, &news);
}
