/* Acts on the messages that arrive on a session. administer.c has those that only an administrator may send.
 */
#include "base/process.h"
#include "base/system.h"
#include "proxy/keeper/answers.h"
#include "proxy/keeper/handover.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/signing.h"
#include "proxy/keeper/spec.h"
#include "proxy/keeper/supervisor.h"

enum {
    MISMATCH_LOG_MS = 1 * MINUTES,
    /* A private proxy starts its worker this long after the sandbox's command, to be ready for the first
     * request. */
    WORKER_DELAY_MS = 10,
};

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
    if (session->label.is_container && message->descriptor_count > 2)
        session->peer_channel = descriptor_take(&message->descriptors[2]);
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
        session_choose_profile(session, message->fields[1], claims_network ? name : SLICE(""), error);
    session_send_inbound(session, profile);
    if (!profile)
        return false;
    if (claims_network && (session->caller.user != HOLDER_ID || session->label.is_container))
        return fail(error, "only `netpolicy apply` attaches a network");
    bool is_reserved = is_network(session->keeper->policy, name) || slice_equals(name, SLICE(ANONYMOUS_NAME));
    if ((!claims_network && is_reserved) ||
        policy_profile_with_grants(session->keeper->policy, slice_of(profile->name), name) != profile ||
        session_find(session->keeper, name))
        return fail(error, "the name '%.*s' is in use on this proxy", SLICE_ARGS(name));
    if (message->descriptor_count < 2)
        return fail(error, SESSION_NO_ROOM);
    if (!take_name(session, name, error))
        return false;
    session->hears_refusals = !claims_network && !session->label.is_container;
    if (session->label.is_container && !session->label.text[0])
        slice_to_string(name, session->label.text, sizeof session->label.text);
    session->is_network = claims_network;
    session->attached = time(NULL);
    slice_to_string(slice_of(profile->name), session->profile, sizeof session->profile);
    take_sockets(session, message);
    session_renew_retention(session);
    session_announce(session);
    return true;
}

static void note_exec(struct session *session, struct slice program, struct slice exit_code) {
    struct control_number digits;
    uint64_t code = 0;
    session_note_entry(session);
    if (slice_to_number(exit_code, UINT8_MAX, &code))
        session_audit(
            session, "exec", (struct event_detail){"command", program},
            (struct event_detail){"exit_code", control_format_number(&digits, code), .is_number = true});
}

/* Handles the messages that get no CONTROL_DONE. Returns false for any other. */
static bool take_report(struct session *session, const struct control_message *message) {
    struct control_number user;
    if (message->type == CONTROL_BUDGET && !session->sandbox[0])
        return slice_to_number(message->fields[0], UNLIMITED, &session->budget_flags.tokens) &&
               slice_to_number(message->fields[1], UNLIMITED, &session->budget_flags.usd);
    if (!session->sandbox[0])
        return false;
    if (message->type == CONTROL_STARTED && (message->fields[2].length || message->fields[3].length)) {
        note_exec(session, message->fields[2], message->fields[3]);
    } else if (message->type == CONTROL_STARTED) {
        if (slice_is_word(message->fields[0], "-_.") && !session->label.is_container)
            slice_to_string(message->fields[0], session->label.text, NETWORK_NAME_LIMIT + 1);
        strcpy(session->status, "lost");
        supervisor_wake(session->keeper, WORKER_DELAY_MS);
        session_update_guarded_paths(session);
        if (message->fields[1].length) /* there is no command if an earlier proxy logged the start */
            session_audit(session, "start", (struct event_detail){"command", message->fields[1]},
                          (struct event_detail){"uid", control_format_number(&user, session->caller.user),
                                                .is_number = true});
    } else if (message->type == CONTROL_LIMIT_HIT) {
        session_audit(session, "limit", (struct event_detail){"limit", message->fields[0]},
                      (struct event_detail){0});
    } else if (message->type == CONTROL_SIGNING) {
        signing_audit(session, message);
    } else if (message->type == CONTROL_ANSWER) {
        answers_take_from_launcher(session, message);
    } else if (message->type == CONTROL_RECORDED && session->unrecorded) {
        session->unrecorded--;
        sessions_on_recorded(session->keeper, slice_of(session->sandbox), message->fields[1]);
    }
    return message->type == CONTROL_STARTED || message->type == CONTROL_LIMIT_HIT ||
           message->type == CONTROL_RECORDED || message->type == CONTROL_ANSWER ||
           message->type == CONTROL_SIGNING;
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

/* Handles the requests that are answered only after the worker has acted on them. */
static bool act(struct session *session, struct control_message *message, struct error *error) {
    switch (message->type) {
    case CONTROL_ATTACH_SANDBOX:
    case CONTROL_ATTACH_NETWORK:
        return attach(session, message, error);
    case CONTROL_WATCH:
        return watch(session, message->fields[0], error);
    case CONTROL_CHECK_LOGIN:
        return signing_check_login(session, message->fields[0], message->fields[1], error);
    case CONTROL_FINISH:
        slice_to_string(message->fields[0], session->status, sizeof session->status);
        slice_to_string(message->fields[1], session->exit_code.digits, sizeof session->exit_code.digits);
        /* Only its engine learns a container's exit code. */
        session->is_finished = session->exit_code.digits[0] || session->label.is_container;
        session_detach(session);
        return true;
    default:
        return session_administer(session, message, error);
    }
}

/* The refusal is sent in the caller's version of the protocol, so that an older program can show it. It is
 * logged too, since a network's holder has no terminal to show it on. */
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

/* A refusal ends the session, so that the request behind it cannot pass as that of a plain sandbox. */
static void introduce_container(struct session *session, const struct control_message *message) {
    struct error error = {"a sandbox that is attached cannot become a container"};
    if (!session->sandbox[0] &&
        label_name_container(&session->label, message->fields[0], message->fields[1], &error))
        return;
    channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    session_end(session);
}

static bool send_spec(struct session *session, const struct control_message *request, struct error *error) {
    const struct profile *profile =
        session_choose_profile(session, request->fields[0], request->fields[1], error);
    session->spec_serial = session->keeper->config_serial;
    if (profile)
        session_send_inbound(session, profile);
    return profile && spec_send(session->keeper, profile, session->label.is_container,
                                request->fields[2].length > 0, session->channel, error);
}

static bool answer(struct session *session, struct control_message *message, struct error *error) {
    if (message->type == CONTROL_GET_SPEC)
        return send_spec(session, message, error);
    if (message->type == CONTROL_SUCCEED)
        return handover_begin(session, message, error);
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
    } else if (message->type == CONTROL_CONTAINER) {
        introduce_container(session, message);
    } else if (message->type == CONTROL_HELLO || take_report(session, message)) {
        return;
    } else if (!answer(session, message, &error)) {
        channel_send(session->channel, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    } else if (message->type == CONTROL_SUCCEED) { /* the handover has the connection now */
        session_free(session);
    }
}

struct session *session_new(struct keeper *keeper, int socket) {
    struct session *session = memory_new(sizeof *session);
    *session = (struct session){.keeper = keeper,
                                .connection = socket,
                                .caller = caller_of(socket),
                                .sockets = {-1, -1},
                                .peer_channel = -1};
    session->channel = channel_new(keeper->base, socket, on_message, session);
    list_append(&keeper->sessions, &session->link);
    return session;
}
