#include "proxy/worker/drain.h"

#include "proxy/io/connection.h"
#include "proxy/metrics/counters.h"
#include "proxy/ways/listeners.h"
#include "proxy/worker/worker.h"

static _Thread_local struct deadline check;

static void on_check(struct deadline *deadline) {
    if (counter_own(COUNTER_OPEN_REQUESTS) || counter_own(COUNTER_HTTP2_STREAMS) ||
        listeners_have_newcomer() || connections_have_unsent())
        deadline_set(deadline, 0);
    else
        worker_tell_keeper(&(struct control_message){CONTROL_DRAIN});
}

void drain_begin(void) {
    listeners_stop_accepting();
    check.expire = on_check;
    on_check(&check);
}

bool drain_has_begun(void) {
    return check.expire != NULL;
}
