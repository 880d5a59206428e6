#include "proxy/worker/context/shutdown.h"

static _Thread_local bool is_announced;
static _Thread_local bool has_begun;

void shutdown_announce(void) {
    is_announced = true;
}

void shutdown_begin(void) {
    has_begun = true;
}

bool shutdown_is_announced(void) {
    return is_announced;
}

bool shutdown_wants_clients_gone(void) {
    return is_announced || has_begun;
}
