#include "proxy/keeper/takeover.h"

#include "proxy/keeper/moved_session.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/stopping.h"
#include "proxy/keeper/tokens.h"

#include <stdlib.h>
#include <unistd.h>

#define PEER "the running proxy"

struct takeover {
    struct channel *channel;
    bool has_asked;
    bool is_complete;
    bool is_next_unsent;
    /* These collect what arrives before each CONTROL_SESSION. */
    struct buffer grants; /* each with a NUL behind it */
    struct backlog unsent;
};

static void complete(struct keeper *keeper) {
    struct error error;
    /* A change to the tokens since we read them may have been reported only to the predecessor. */
    if (!tokens_refresh(keeper, &error))
        log_line("%s", error.text);
    keeper_on_progress(keeper);
    stopping_advance(keeper);
}

static void on_message(void *owner, struct control_message *message) {
    struct keeper *keeper = owner;
    struct takeover *takeover = keeper->takeover;
    if (!message) {
        takeover_end(keeper);
        complete(keeper);
    } else if (takeover->is_next_unsent) {
        takeover->is_next_unsent = false;
        backlog_add(&takeover->unsent, message);
    } else if (message->type == CONTROL_UNSENT) {
        takeover->is_next_unsent = true;
    } else if (message->type == CONTROL_MASKED) {
        secret_store_inherit(keeper->secrets, message);
    } else if (message->type == CONTROL_GRANT) {
        buffer_append(&takeover->grants, message->fields[1]);
        buffer_append_byte(&takeover->grants, 0);
    } else if (message->type == CONTROL_SESSION) {
        moved_session_receive(keeper, message, buffer_slice(&takeover->grants), &takeover->unsent);
        buffer_free(&takeover->grants);
        backlog_clear(&takeover->unsent);
    } else if (message->type == CONTROL_DONE) {
        takeover->is_complete = true;
        takeover_tell(keeper, &(struct control_message){CONTROL_RELOAD});
        complete(keeper);
    } else if (message->type == CONTROL_REFUSED) {
        sessions_pass_on(keeper, message);
    }
}

static bool receive_listen_sockets(int connection, struct arena *arena, descriptor_vector *inherited,
                                   struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    for (struct control_message message; control_hear(connection, PEER, &storage, &message, error);) {
        if (message.type == CONTROL_DONE)
            return true;
        for (size_t i = 0; i < message.descriptor_count; i++)
            vector_push(arena, inherited, message.descriptors[i]);
    }
    return false;
}

bool takeover_begin(struct keeper *keeper, int connection, struct arena *arena, descriptor_vector *inherited,
                    struct error *error) {
    AUTO_CLOSE int socket = connection;
    struct caller peer = caller_of(socket);
    free(peer.groups);
    struct control_message request = {CONTROL_SUCCEED,
                                      {slice_of(keeper->policy->path), SLICE("budgets containers")}};
    bool is_granted = peer.user == geteuid() ? control_tell(socket, PEER, &request, error) &&
                                                   receive_listen_sockets(socket, arena, inherited, error)
                                             : fail(error, "it is another user's; stop it, or set `control`");
    if (!is_granted)
        return fail_within(error, "a proxy is running already at %s", keeper->policy->control);
    keeper->takeover = memory_new(sizeof *keeper->takeover);
    keeper->takeover->channel = channel_new(keeper->base, descriptor_take(&socket), on_message, keeper);
    return true;
}

bool takeover_advance(struct keeper *keeper) {
    struct takeover *takeover = keeper->takeover;
    if (takeover && !takeover->has_asked) {
        takeover->has_asked = true;
        takeover_tell(keeper, &(struct control_message){CONTROL_RETIRE});
    }
    return !takeover_is_under_way(keeper);
}

bool takeover_is_under_way(const struct keeper *keeper) {
    return keeper->takeover && !keeper->takeover->is_complete;
}

void takeover_tell(struct keeper *keeper, const struct control_message *message) {
    if (keeper->takeover && keeper->takeover->has_asked)
        channel_send(keeper->takeover->channel, message);
}

void takeover_end(struct keeper *keeper) {
    if (!keeper->takeover)
        return;
    channel_free(keeper->takeover->channel);
    buffer_free(&keeper->takeover->grants);
    backlog_clear(&keeper->takeover->unsent);
    free(keeper->takeover);
    keeper->takeover = NULL;
}
