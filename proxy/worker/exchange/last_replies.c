#include "proxy/worker/exchange/last_replies.h"

#include "proxy/common/event/loop.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/context/keeper_link.h"

#include <stdlib.h>

enum {
    FLUSH_MS = 1 * SECONDS
};

struct last_reply {
    unsigned status;
    uint64_t at;
};

static _Thread_local struct last_reply *replies; /* for each credential; NULL while there is no news */
static _Thread_local struct deadline flush;

static void on_flush_due(struct deadline *deadline) {
    last_replies_flush();
}

static void note(const struct credential *credential, unsigned status) {
    if (!replies) {
        replies = memory_new(worker_policy()->credentials.count * sizeof *replies);
        flush.expire = on_flush_due;
        deadline_set(&flush, FLUSH_MS);
    }
    replies[credential->index] = (struct last_reply){status, loop_now()};
}

void last_replies_note(const struct rule *rule, unsigned status) {
    if (rule->credential)
        note(rule->credential, status);
    if (rule->certificate)
        note(rule->certificate, status);
}

static void tell_keeper(const struct secret *secret, const struct last_reply *reply) {
    struct control_number status;
    struct control_number at;
    keeper_link_send(
        &(struct control_message){CONTROL_LAST_REPLY,
                                  {slice_of(secret->name), control_format_number(&status, reply->status),
                                   control_format_number(&at, reply->at)}});
}

void last_replies_flush(void) {
    if (!replies)
        return;
    vector_each (credential, &worker_policy()->credentials)
        for (size_t i = 0; i < PART_COUNT && replies[(*credential)->index].status; i++)
            if ((*credential)->auth.parts[i])
                tell_keeper((*credential)->auth.parts[i], &replies[(*credential)->index]);
    free(replies);
    replies = NULL;
    deadline_cancel(&flush);
}
