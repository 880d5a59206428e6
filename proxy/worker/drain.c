#include "proxy/worker/drain.h"

#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/context/shutdown.h"
#include "proxy/worker/ingress/listeners.h"
#include "proxy/worker/io/connection.h"
#include "proxy/worker/metrics/server.h"

static _Thread_local struct deadline check;
static _Thread_local uint64_t linger_ms;
static _Thread_local uint64_t busy_at;

/* Closing an idle connection can fail a request that the client has just sent. So we wait a while for one
 * more request, whose reply tells the client to leave. */
static bool awaits_idle_client(void) {
    return (counter_own(COUNTER_CONNECTIONS) || metrics_server_has_visitor()) &&
           loop_now() < busy_at + linger_ms;
}

static void on_check(struct deadline *deadline) {
    bool is_busy =
        counter_own(COUNTER_OPEN_REQUESTS) || counter_own(COUNTER_HTTP2_STREAMS) || connections_have_unsent();
    if (is_busy)
        busy_at = loop_now();
    if (is_busy || listeners_have_newcomer() || awaits_idle_client())
        deadline_set(deadline, 0);
    else
        keeper_link_send(&(struct control_message){CONTROL_DRAIN});
}

void drain_begin(struct slice linger) {
    slice_to_number(linger, INT64_MAX, &linger_ms);
    shutdown_begin();
    listeners_stop_accepting();
    metrics_server_stop_accepting();
    busy_at = loop_now();
    check.expire = on_check;
    on_check(&check);
}
