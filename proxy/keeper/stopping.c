#include "proxy/keeper/stopping.h"

#include "proxy/common/event/loop.h"
#include "proxy/keeper/handover.h"
#include "proxy/keeper/listen_sockets.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"

#include <sys/param.h>

enum {
    NODE_GRACE_MS = 15 * SECONDS /* a successor's pod must be scheduled and started first */
};

static void on_grace_over(evutil_socket_t unused, short what, void *keeper) {
    stopping_advance(keeper);
}

static void on_drain_over(evutil_socket_t unused, short what, void *keeper) {
    log_line("requests are still open after the policy's `drain`; ending them");
    event_base_loopbreak(((struct keeper *)keeper)->base);
}

void stopping_prepare(struct keeper *keeper) {
    keeper->grace_over = memory_require(evtimer_new(keeper->base, on_grace_over, keeper));
    keeper->drain_over = memory_require(evtimer_new(keeper->base, on_drain_over, keeper));
}

void stopping_drain(struct keeper *keeper, uint64_t linger_ms) {
    keeper->is_draining = true;
    questions_close_all(keeper); /* no answer could reach this proxy any more */
    keeper->is_drained = !supervisor_drain(keeper, linger_ms);
    listen_sockets_close_addresses(keeper);
}

void stopping_limit_drain(struct keeper *keeper) {
    if (!evtimer_pending(keeper->drain_over, NULL))
        event_add_after(keeper->drain_over, keeper->policy->drain_ms);
}

void stopping_begin(struct keeper *keeper) {
    keeper->is_stopping = true;
    if (keeper->is_draining) {
        if (!keeper->node) /* there each upgrade ends in a SIGTERM, and the pod's grace period is the limit */
            stopping_limit_drain(keeper);
        return;
    }
    supervisor_broadcast(keeper, &(struct control_message){CONTROL_STOPPING});
    uint64_t grace = keeper->is_private ? 0 : keeper->node ? NODE_GRACE_MS : STOPPING_GRACE_MS;
    event_add_after(keeper->grace_over, MIN(grace, keeper->policy->drain_ms));
}

void stopping_advance(struct keeper *keeper) {
    if (handover_is_under_way(keeper) || takeover_is_under_way(keeper))
        return;
    if (keeper->is_stopping && !keeper->is_draining && !evtimer_pending(keeper->grace_over, NULL)) {
        stopping_drain(keeper, 0);
        stopping_limit_drain(keeper);
        keeper->closing_serial = supervisor_sync(keeper);
    }
    /* A proxy that has both a predecessor and a successor stays, since it relays reloads and revocations
     * between them. */
    if (keeper->is_drained && !(keeper->takeover && keeper->handover))
        event_base_loopbreak(keeper->base);
}

/* The control socket is closed last, so that a new proxy which finds no control socket can bind the `listen`
 * addresses. */
void stopping_on_synced(struct keeper *keeper, uint64_t serial) {
    if (!keeper->closing_serial || serial < keeper->closing_serial)
        return;
    keeper->closing_serial = 0;
    listen_sockets_close(keeper);
    takeover_end(keeper);
    sessions_let_go(keeper);
}
