#include "proxy/keeper/handover.h"

#include "base/file.h"
#include "proxy/keeper/listen_sockets.h"
#include "proxy/keeper/moved_session.h"
#include "proxy/keeper/reload.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/stopping.h"
#include "proxy/keeper/takeover.h"
#include "proxy/keeper/tokens.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct handover {
    struct channel *channel;
    pid_t successor; /* 0 if it is outside our PID namespace */
    bool has_our_policy;
    bool knows_containers;
    bool is_complete;
};

static void retire(struct keeper *keeper) {
    struct handover *handover = keeper->handover;
    if (handover->successor)
        log_line("process %d has taken over; finishing the open requests", handover->successor);
    else
        log_line("a proxy in another container has taken over; finishing the open requests");
    stopping_drain(keeper, keeper->policy->drain_ms);
    listen_sockets_close(keeper);
    secret_store_bequeath(keeper->secrets, channel_send_to, handover->channel);
    list_each (link, &keeper->sessions) {
        if (session_of(link)->label.is_container &&
            !handover->knows_containers) /* it came after the request */
            session_end(session_of(link));
        else
            moved_session_send(session_of(link), handover->channel);
    }
    channel_send(handover->channel, &(struct control_message){CONTROL_DONE});
}

/* Loads the policy that the successor has just loaded. If that works, the open requests are judged as the
 * successor would judge them, so they need no time limit. */
static void follow_reload(struct keeper *keeper) {
    struct error error = {"the successor has another policy file"};
    takeover_tell(keeper, &(struct control_message){CONTROL_RELOAD});
    keeper->handover->is_complete = true;
    if (keeper->handover->has_our_policy && reload_quietly(keeper, &error))
        return;
    log_line("open requests have only the policy's `drain` to end: %s", error.text);
    stopping_limit_drain(keeper);
}

static void on_successor_gone(struct keeper *keeper) {
    handover_end(keeper);
    if (!keeper->is_draining)
        return;
    takeover_end(keeper);
    stopping_limit_drain(keeper);
}

static void on_message(void *owner, struct control_message *message) {
    struct keeper *keeper = owner;
    struct session *ended = NULL;
    struct error error;
    if (!message)
        on_successor_gone(keeper);
    else if (message->type == CONTROL_RETIRE && !keeper->is_draining)
        retire(keeper);
    else if (message->type == CONTROL_RECORDED)
        sessions_on_recorded(keeper, message->fields[0], message->fields[1]);
    else if (message->type == CONTROL_RELOAD)
        follow_reload(keeper);
    else if (message->type == CONTROL_TOKENS_CHANGED && !tokens_refresh(keeper, &error))
        log_line("%s", error.text);
    else if (message->type == CONTROL_SANDBOX_ENDED && (ended = session_find(keeper, message->fields[0])))
        session_end(ended);
    stopping_advance(keeper);
}

static bool is_our_policy(const struct policy *policy, struct slice other) {
    char path[PATH_MAX];
    struct stat ours;
    struct stat theirs;
    return policy->path && slice_to_string(other, path, sizeof path) && stat(policy->path, &ours) == 0 &&
           stat(path, &theirs) == 0 && file_is_same(&ours, &theirs);
}

static void send_descriptor(const struct handover *handover, int descriptor) {
    if (descriptor >= 0)
        channel_send(handover->channel,
                     &(struct control_message){CONTROL_LISTEN_SOCKET, .descriptors = {descriptor},
                                               .descriptor_count = 1});
}

static bool knows(const struct control_message *request, struct slice feature) {
    for (struct slice words = request->fields[1]; words.length;)
        if (slice_equals(slice_take_until(&words, ' '), feature))
            return true;
    return false;
}

bool handover_begin(const struct session *successor, const struct control_message *request,
                    struct error *error) {
    struct keeper *keeper = successor->keeper;
    bool has_our_policy = is_our_policy(keeper->policy, request->fields[0]);
    bool knows_containers = knows(request, SLICE("containers"));
    if (keeper->is_private || successor->caller.user != geteuid())
        return fail(error, "only the user of a shared proxy may replace it");
    if (keeper->is_draining || keeper->handover || !keeper->is_ready)
        return fail(error, "it is stopping, or being replaced by another");
    /* The control socket has a default path, so two policies can meet there by accident. */
    if (!has_our_policy && !keeper->is_stopping)
        return fail(error, "it has the policy %s; stop it, or set `control`", keeper->policy->path);
    list_each (link, &keeper->sessions) {
        if (!knows_containers && session_of(link)->label.is_container)
            return fail(error, "it serves the container %s, which this release cannot hold",
                        session_of(link)->label.text);
        if (!knows(request, SLICE("budgets")) && spend_is_any(session_of(link)->budget_flags))
            return fail(error, "its sandbox %s has a budget, which this release cannot hold",
                        session_of(link)->sandbox);
    }

    int socket = fcntl(successor->connection, F_DUPFD_CLOEXEC, 0);
    if (socket < 0)
        return fail(error, "it cannot hand over: %m");
    struct handover *handover = keeper->handover = memory_new(sizeof *handover);
    *handover = (struct handover){.channel = channel_new(keeper->base, socket, on_message, keeper),
                                  .successor = successor->caller.process,
                                  .has_our_policy = has_our_policy,
                                  .knows_containers = knows_containers};
    send_descriptor(handover, keeper->control_socket);
    send_descriptor(handover, keeper->metrics);
    send_descriptor(handover, keeper->open_counts.file);
    vector_each (listener, &keeper->listeners)
        send_descriptor(handover, *listener);
    channel_send(handover->channel, &(struct control_message){CONTROL_DONE});
    return true;
}

bool handover_is_under_way(const struct keeper *keeper) {
    return keeper->handover && !keeper->handover->is_complete;
}

void handover_pass_on(struct keeper *keeper, const struct control_message *note) {
    if (keeper->handover && keeper->is_draining)
        channel_offer(keeper->handover->channel, note);
}

void handover_end(struct keeper *keeper) {
    if (!keeper->handover)
        return;
    channel_free(keeper->handover->channel);
    free(keeper->handover);
    keeper->handover = NULL;
}
