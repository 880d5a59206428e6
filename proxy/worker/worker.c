#include "proxy/worker/worker.h"

#include "proxy/common/event/channel.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/worker/audit/audit.h"
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/drain.h"
#include "proxy/worker/exchange/forward.h"
#include "proxy/worker/exchange/last_replies.h"
#include "proxy/worker/exchange/quota.h"
#include "proxy/worker/exchange/rate.h"
#include "proxy/worker/http/http2_session.h"
#include "proxy/worker/ingress/intercept.h"
#include "proxy/worker/ingress/leaves.h"
#include "proxy/worker/ingress/listeners.h"
#include "proxy/worker/io/bridge.h"
#include "proxy/worker/io/heap.h"
#include "proxy/worker/metrics/server.h"
#include "proxy/worker/tenant/tokens.h"
#include "proxy/worker/upstream/resolver.h"
#include "proxy/worker/upstream/trust.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static bool is_shared;
static _Thread_local struct worker_config *config;
static _Thread_local struct channel *keeper;

const struct policy *worker_policy(void) {
    return config->policy;
}

uint64_t worker_policy_serial(void) {
    return config->serial;
}

struct slice worker_extra_roots(void) {
    return buffer_slice(&config->extra_roots);
}

bool worker_has_listeners(void) {
    return is_shared;
}

void worker_tell_keeper(const struct control_message *message) {
    if (keeper)
        channel_send(keeper, message);
}

void worker_offer_keeper(const struct control_message *message) {
    if (keeper)
        channel_offer(keeper, message);
}

static int inherited(unsigned which) {
    return CONTROL_INHERITED_DESCRIPTOR + (int)which;
}

/* To go on under a policy that the keeper has replaced would fail open. */
static void use_policy(const struct control_message *message) {
    struct worker_config *old = config;
    struct error error;
    last_replies_flush();
    rates_forget();
    if (!(config = worker_config_hold(message, &error))) {
        log_line("the worker cannot load the policy: %s", error.text);
        audit_settle();
        _exit(EXIT_FAILURE);
    }
    credentials_use_policy(config->policy);
    trust_free();
    tenants_use_policy();
    worker_config_release(old);
}

static void obey(struct control_message *message) {
    switch (message->type) {
    case CONTROL_POLICY:
        use_policy(message);
        break;
    case CONTROL_AUDIT_FILE:
        audit_use_file(message->descriptor_count ? descriptor_take(message->descriptors) : -1);
        break;
    case CONTROL_OPEN_COUNTS:
        quotas_share(message);
        break;
    case CONTROL_SECRETS:
    case CONTROL_SECRET_PERSONAL:
        credentials_on_message(message);
        break;
    case CONTROL_LEAF:
        leaves_on_leaf(message);
        break;
    case CONTROL_ADD_LISTENER:
        listeners_add_address(message);
        break;
    case CONTROL_LISTENER_TLS:
        listeners_set_certificate(message);
        break;
    case CONTROL_ADD_METRICS:
        if (message->descriptor_count)
            metrics_server_start(descriptor_take(message->descriptors));
        break;
    case CONTROL_ADD_SANDBOX:
        listeners_add_sandbox(message);
        break;
    case CONTROL_REMOVE_SANDBOX:
        listeners_remove_sandbox(message->fields[0]);
        break;
    case CONTROL_TOKENS:
        token_tenants_receive(message->fields[0]);
        break;
    case CONTROL_RATE:
        rates_on_answer(message);
        break;
    case CONTROL_GET_COUNTS:
        last_replies_flush();
        tenants_report_counts(message->fields[0]);
        break;
    case CONTROL_STOPPING:
        drain_announce();
        break;
    case CONTROL_DRAIN:
        drain_begin(message->fields[0]);
        break;
    default: /* CONTROL_SYNC */
        audit_settle();
        worker_tell_keeper(message);
    }
}

static void on_keeper_message(void *unused, struct control_message *message) {
    if (message) {
        obey(message);
        return;
    }
    channel_free(keeper);
    keeper = NULL;
    loop_stop();
}

static void *run_loop(void *socket) {
    loop_start(audit_write);
    audit_start();
    counters_start((unsigned)(*(int *)socket - inherited(WORKER_FIRST_CHANNEL)));
    keeper = channel_new(loop_base(), *(int *)socket, on_keeper_message, NULL);
    loop_run();

    listeners_remove_all();
    token_tenants_free();
    metrics_server_stop();
    loop_run_tasks();
    last_replies_flush();
    rates_forget();
    audit_stop();
    bridges_free_all();
    connections_free_all();
    channel_free(keeper);
    credentials_stop();
    intercept_free();
    http2_free_callbacks();
    trust_free();
    resolver_free();
    forward_free();
    worker_config_release(config);
    loop_free();
    return NULL;
}

bool worker_run(unsigned loop_count, struct error *error) {
    is_shared = loop_count > 0;
    /* A service manager signals every process at once. We stop when the keeper says, with the log complete.
     */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);

    heap_configure(is_shared ? loop_count : 1);
    trust_configure(inherited(WORKER_SYSTEM_ROOTS));
    resolver_configure(inherited(WORKER_RESOLV_CONF), inherited(WORKER_HOSTS));

    int sockets[WORKER_LIMIT] = {inherited(WORKER_FIRST_CHANNEL)};
    pthread_t threads[WORKER_LIMIT];
    for (unsigned i = 1; i < loop_count; i++) {
        sockets[i] = inherited(WORKER_FIRST_CHANNEL + i);
        if ((errno = pthread_create(&threads[i], NULL, run_loop, &sockets[i]))) {
            log_line("cannot start a worker thread: %m");
            _exit(EXIT_FAILURE);
        }
    }
    run_loop(&sockets[0]);
    for (unsigned i = 1; i < loop_count; i++)
        pthread_join(threads[i], NULL);
    quotas_free();
    return true;
}
