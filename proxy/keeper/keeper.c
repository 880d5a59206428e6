#include "proxy/keeper/keeper.h"

#include "base/process.h"
#include "proxy/common/event/acceptor.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/ca/authority.h"
#include "proxy/keeper/handover.h"
#include "proxy/keeper/listen_sockets.h"
#include "proxy/keeper/reload.h"
#include "proxy/keeper/reservations.h"
#include "proxy/keeper/secrets/local/unlock.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/stopping.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"
#include "proxy/keeper/tokens.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    FILE_CHECK_MS = 1 * SECONDS,
    SECURE_HEAP_SIZE = 1024 * 1024
};

void keeper_fail(struct keeper *keeper, const struct error *error) {
    keeper->has_failed = true;
    keeper->failure = *error;
    event_base_loopbreak(keeper->base);
}

struct authority *keeper_authority(struct keeper *keeper, struct error *error) {
    if (!keeper->authority)
        keeper->authority = keeper->is_private ? authority_new(time(NULL), error)
                                               : authority_open(keeper->policy->state, time(NULL), error);
    return keeper->authority;
}

bool keeper_knows_tenant(struct keeper *keeper, struct slice name) {
    bool is_known = table_get(&keeper->tokens.by_tenant, NULL, name) || session_find(keeper, name);
    for (size_t i = 0; i < keeper->listeners.count; i++)
        is_known |= keeper->policy->listen.items[i].is_anonymous && slice_equals(name, SLICE(ANONYMOUS_NAME));
    return is_known;
}

static void prepare_process(void) {
    process_allow_most_files();
    prctl(PR_SET_DUMPABLE, 0);

#ifndef __SANITIZE_ADDRESS__                        /* LeakSanitizer cannot see into the secure heap */
    CRYPTO_secure_malloc_init(SECURE_HEAP_SIZE, 0); /* locks and wipes private keys */
#endif
    /* A closed pipe or a file size limit then makes the write fail, and ends no process. The worker inherits
     * these settings. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

static void on_grants_ended(evutil_socket_t unused, short what, void *keeper) {
    struct error error;
    if (!reload_grants(keeper, &error))
        log_line("cannot drop the grants of a sandbox that has ended: %s", error.text);
}

static bool prepare(struct keeper *keeper, const struct policy_source *source, struct error *error) {
    prepare_process();
    keeper->config = KEEPER_CONFIG_NONE;
    keeper->audit.descriptor = keeper->metrics = keeper->control_socket = keeper->open_counts.file = -1;
    keeper->resolv_conf = file_copy_new("/etc/resolv.conf");
    keeper->hosts = file_copy_new("/etc/hosts");
    keeper->base = event_base_new_plain();
    keeper->grants_ended = memory_require(evtimer_new(keeper->base, on_grants_ended, keeper));
    stopping_prepare(keeper);
    keeper->secrets = secret_store_new(keeper->base, supervisor_broadcast, keeper, error);
    return keeper->secrets && reload_first(keeper, source, error) &&
           (!keeper->is_private || secrets_unlock(keeper->policy, error));
}

void keeper_on_progress(struct keeper *keeper) {
    if (keeper->is_ready || keeper->is_draining || !supervisor_has_served(keeper))
        return;
    cluster_node_keep_policy(keeper->node, &keeper->config); /* before a predecessor is told to follow it */
    if (!takeover_advance(keeper))
        return;
    keeper->is_ready = true;
    if (keeper->is_private)
        return;
    listen_sockets_take_commands(keeper);
    keeper->on_ready(keeper);
    stopping_advance(keeper);
}

static void on_stop_signal(evutil_socket_t signal_number, short what, void *context) {
    struct keeper *keeper = context;
    if (signal_number == SIGINT || keeper->is_stopping)
        event_base_loopbreak(keeper->base);
    else
        stopping_begin(keeper);
}

/* It is heard only once, since a kubelet that is restarted sends its SIGTERM again. */
static void on_pod_deleted(evutil_socket_t unused, short what, void *context) {
    struct keeper *keeper = context;
    event_del(event_base_get_running_event(keeper->base));
    cluster_node_give_up_turn(keeper->node);
    stopping_begin(keeper);
}

static void on_hang_up(evutil_socket_t signal_number, short what, void *keeper) {
    struct error logged;
    reload_from_file(keeper, &logged);
}

static void on_file_check(evutil_socket_t unused, short what, void *context) {
    struct keeper *keeper = context;
    reload_audit_file(keeper);
    audit_events_flush(keeper);
    reload_if_offered(keeper);
    file_copy_refresh(&keeper->resolv_conf);
    file_copy_refresh(&keeper->hosts);
    open_counts_clear_abandoned(&keeper->open_counts);
    reservations_tidy(keeper);
}

static bool run(struct keeper *keeper, struct error *error) {
    struct event *events[] = {
        keeper->node ? event_watch(keeper->base, keeper->node->stop_signal, EV_READ, on_pod_deleted, keeper)
                     : event_watch(keeper->base, SIGTERM, EV_SIGNAL, on_stop_signal, keeper),
        event_watch(keeper->base, SIGINT, EV_SIGNAL, on_stop_signal, keeper),
        event_watch(keeper->base, SIGHUP, EV_SIGNAL, on_hang_up, keeper),
        event_watch(keeper->base, -1, 0, on_file_check, keeper),
    };
    event_add_after(events[COUNT_OF(events) - 1], FILE_CHECK_MS);
    if (supervisor_start(keeper, &keeper->failure))
        event_base_dispatch(keeper->base);
    else
        keeper->has_failed = true;
    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_free(events[i]);
    if (!keeper->node)
        signal(SIGTERM, SIG_IGN); /* it is about to exit, and must revoke its leases first */
    *error = keeper->failure;
    return !keeper->has_failed;
}

static void clean_up(struct keeper *keeper) {
    listen_sockets_close(keeper);
    takeover_end(keeper);
    handover_end(keeper);
    sessions_close_all(keeper);
    supervisor_stop(keeper);
    tokens_free(keeper);
    event_free(keeper->grants_ended);
    event_free(keeper->grace_over);
    event_free(keeper->drain_over);
    audit_events_flush(keeper);
    audit_file_close(&keeper->audit);
    descriptor_close(&keeper->open_counts.file);
    descriptor_close(&keeper->resolv_conf.descriptor);
    descriptor_close(&keeper->hosts.descriptor);
    authority_free(keeper->authority);
    keeper_config_free(&keeper->config);
    table_free(&keeper->last_replies);
    arena_free(&keeper->arena);
    if (secret_store_free(keeper->secrets))
        event_base_free(keeper->base);
}

static bool serve_shared(struct keeper *keeper, struct error *error) {
    const struct policy *policy = keeper->policy;
    if (!policy_require_path(policy->state, "state", error) ||
        !policy_require_path(policy->control, "control", error) || !keeper_authority(keeper, error))
        return false;
    if (!listen_sockets_open(keeper, error) || (keeper->listeners.count && !tokens_read(keeper, error)))
        return false;
    reload_fetch_ahead(keeper);
    return run(keeper, error);
}

bool keeper_serve(const struct policy_source *source, void (*on_ready)(const struct keeper *keeper),
                  struct error *error) {
    struct keeper keeper = {.on_ready = on_ready};
    bool is_served = prepare(&keeper, source, error) && serve_shared(&keeper, error);
    clean_up(&keeper);
    return is_served;
}

bool keeper_serve_node(struct cluster_node *node, void (*on_ready)(const struct keeper *keeper),
                       struct error *error) {
    struct keeper keeper = {.on_ready = on_ready, .node = node};
    bool is_served = prepare(&keeper, NULL, error) && serve_shared(&keeper, error);
    clean_up(&keeper);
    return is_served;
}

bool keeper_serve_launcher(const struct policy_source *source, int socket, int registration,
                           struct error *error) {
    struct keeper keeper = {.is_private = true};
    bool is_served = prepare(&keeper, source, error);
    if (is_served) {
        sessions_add_owner(&keeper, fcntl(socket, F_DUPFD_CLOEXEC, 0));
        keeper.control = acceptor_new(keeper.base, registration, sessions_add, &keeper);
        is_served = run(&keeper, error);
    }
    clean_up(&keeper);
    return is_served;
}
