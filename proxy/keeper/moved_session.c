#include "proxy/keeper/moved_session.h"

#include "proxy/keeper/reload.h"
#include "proxy/keeper/status.h"
#include "proxy/keeper/supervisor.h"

#include <inttypes.h>

/* These are part of the control protocol. */
enum {
    IS_NETWORK = 1,
    HEARS_REFUSALS = 2,
    HAS_STARTED = 4,
    AWAITS_ANSWER = 8,
    AWAITS_STATUS = 16,
    IS_ENTERED = 32,
    IS_CONTAINER = 64,
};

static unsigned flags_of(const struct session *session) {
    return (session->is_network ? IS_NETWORK : 0) | (session->hears_refusals ? HEARS_REFUSALS : 0) |
           (session_has_started(session) ? HAS_STARTED : 0) | (session->awaited_serial ? AWAITS_ANSWER : 0) |
           (session->counts ? AWAITS_STATUS : 0) | (session->is_entered ? IS_ENTERED : 0) |
           (session->label.is_container ? IS_CONTAINER : 0);
}

void moved_session_send(struct session *session, struct channel *successor) {
    if (session->is_ended || session->is_finished) /* it is about to end, so it stays here */
        return;
    if (!channel_has_room(successor, channel_backlog(session->channel))) {
        log_line("process %d has left too much unread to be handed over, and must connect again",
                 session->caller.process);
        session_end(session);
        return;
    }
    vector_each (grant, &session->grants)
        channel_send(successor, &(struct control_message){CONTROL_GRANT,
                                                          {slice_of(session->sandbox), slice_of(*grant)}});
    backlog_each (unsent, channel_backlog(session->channel)) {
        channel_send(successor, &(struct control_message){CONTROL_UNSENT});
        channel_send(successor, unsent);
    }
    AUTO_FREE char *numbers =
        memory_format("%u %lld %" PRIu64 " %" PRIu64, flags_of(session), (long long)session->attached,
                      session->budget_flags.tokens, session->budget_flags.usd);
    channel_send(successor, &(struct control_message){
                                CONTROL_SESSION,
                                {slice_of(session->sandbox), slice_of(session->profile),
                                 slice_of(session->label.text), slice_of(numbers)},
                                .descriptors = {session->connection, session->sockets[0], session->sockets[1],
                                                session->peer_channel},
                                .descriptor_count =
                                    session_is_attached(session) ? 3 + (session->peer_channel >= 0) : 1});
    session_let_go(session);
}

static void restore_grants(struct session *session, struct slice grants) {
    struct error error;
    while (grants.length) {
        struct slice url = slice_take_until(&grants, 0);
        vector_push(&session->arena, &session->grants, arena_copy(&session->arena, url.data, url.length));
    }
    if (session->grants.count && !reload_grants(session->keeper, &error)) {
        log_line("the sandbox %s loses what `allow` gave it: %s", session->sandbox, error.text);
        session->grants.count = 0;
    }
}

void moved_session_receive(struct keeper *keeper, struct control_message *message, struct slice grants,
                           const struct backlog *unsent) {
    struct slice numbers = message->fields[3];
    uint64_t flags = 0;
    uint64_t attached = 0;
    if (!message->descriptor_count) /* we are out of descriptors; the launcher connects again */
        return;
    slice_to_number(slice_take_until(&numbers, ' '), UINT32_MAX, &flags);
    slice_to_number(slice_take_until(&numbers, ' '), INT64_MAX, &attached);
    struct session *session = session_new(keeper, descriptor_take(&message->descriptors[0]));
    slice_to_string(message->fields[0], session->sandbox, sizeof session->sandbox);
    slice_to_string(message->fields[1], session->profile, sizeof session->profile);
    slice_to_string(message->fields[2], session->label.text, sizeof session->label.text);
    session->attached = (time_t)attached;
    slice_to_number(slice_take_until(&numbers, ' '), UNLIMITED, &session->budget_flags.tokens);
    slice_to_number(slice_take_until(&numbers, ' '), UNLIMITED, &session->budget_flags.usd);
    session->is_network = flags & IS_NETWORK;
    session->hears_refusals = flags & HEARS_REFUSALS;
    session->is_entered = flags & IS_ENTERED;
    session->label.is_container = flags & IS_CONTAINER;
    if (flags & HAS_STARTED)
        strcpy(session->status, "lost");
    int *const places[] = {&session->sockets[0], &session->sockets[1], &session->peer_channel};
    for (size_t i = 1; i < message->descriptor_count && i <= COUNT_OF(places); i++)
        *places[i - 1] = descriptor_take(&message->descriptors[i]);
    channel_send_all(session->channel, unsent);
    session_update_guarded_paths(session);
    if (!session_follow_policy(session))
        return;
    if (session_is_attached(session)) {
        restore_grants(session, grants);
        session_announce(session);
    }
    if (flags & AWAITS_STATUS)
        status_begin(session);
    if (flags & AWAITS_ANSWER)
        session->awaited_serial = supervisor_sync(keeper);
}
