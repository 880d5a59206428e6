#include "proxy/worker/worker.h"

#include "proxy/common/worker_protocol.h"
#include "proxy/worker/audit/audit.h"
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/context/shutdown.h"
#include "proxy/worker/drain.h"
#include "proxy/worker/exchange/approval.h"
#include "proxy/worker/exchange/claims.h"
#include "proxy/worker/exchange/forward.h"
#include "proxy/worker/exchange/last_replies.h"
#include "proxy/worker/exchange/quota.h"
#include "proxy/worker/exchange/rate.h"
#include "proxy/worker/http/http2_session.h"
#include "proxy/worker/ingress/intercept.h"
#include "proxy/worker/ingress/leaves.h"
#include "proxy/worker/ingress/listeners.h"
#include "proxy/worker/ingress/tenancy.h"
#include "proxy/worker/ingress/token_tenants.h"
#include "proxy/worker/io/bridge.h"
#include "proxy/worker/io/heap.h"
#include "proxy/worker/metrics/server.h"
#include "proxy/worker/tenant/holds.h"
#include "proxy/worker/upstream/resolver.h"
#include "proxy/worker/upstream/trust.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int inherited(unsigned which) {
    return CONTROL_INHERITED_DESCRIPTOR + (int)which;
}

static void adapt_to_policy(void) {
    credentials_use_policy(worker_policy());
    trust_free();
    tenancy_use_policy(false);
}

/* A grant adds no credential, so those that are held stay as they are. */
static void adapt_to_grants(void) {
    tenancy_use_policy(true);
}

/* The worker ends if it cannot load the policy, since to go on under the old one would fail open. */
static void use_policy(const struct control_message *message) {
    struct error error;
    last_replies_flush();
    rates_forget();
    if (!worker_config_switch(message, message->fields[1].length ? adapt_to_grants : adapt_to_policy,
                              &error)) {
        log_line("the worker cannot load the policy: %s", error.text);
        audit_settle();
        _exit(EXIT_FAILURE);
    }
}

static void obey(struct control_message *message) {
    switch (message->type) {
    case CONTROL_POLICY:
        use_policy(message);
        break;
    case CONTROL_AUDIT_FILE:
        audit_use_file(message->descriptor_count ? descriptor_take(message->descriptors) : -1);
        break;
    case CONTROL_RELOAD_STATE:
        counter_add(COUNTER_RELOAD_FAILING,
                    (message->fields[0].length > 0) - (int64_t)counter_own(COUNTER_RELOAD_FAILING));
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
    case CONTROL_SANDBOX_ENTERED:
        tenants_note_entry(message->fields[0], message->fields[1].length > 0);
        break;
    case CONTROL_RECORDED:
        holds_release(message->fields[0], message->fields[1]);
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
    case CONTROL_RESERVED:
    case CONTROL_CHARGED:
        claims_on_message(message);
        break;
    case CONTROL_DECIDED:
        approvals_on_decision(message);
        break;
    case CONTROL_GET_BODY:
        approvals_write_body(message);
        break;
    case CONTROL_GET_COUNTS:
        last_replies_flush();
        tenants_report_counts(message->fields[0]);
        break;
    case CONTROL_STOPPING:
        shutdown_announce();
        break;
    case CONTROL_DRAIN:
        drain_begin(message->fields[0]);
        break;
    default: /* CONTROL_SYNC */
        audit_settle();
        keeper_link_send(message);
    }
}

static void *run_loop(void *socket) {
    loop_start(audit_write);
    audit_start();
    counters_start((unsigned)(*(int *)socket - inherited(WORKER_FIRST_CHANNEL)));
    keeper_link_open(*(int *)socket, obey);
    loop_run();

    listeners_remove_all();
    token_tenants_free();
    metrics_server_stop();
    loop_run_tasks();
    last_replies_flush();
    rates_forget();
    claims_free();
    audit_stop();
    bridges_free_all();
    connections_free_all();
    keeper_link_close();
    credentials_stop();
    intercept_free();
    http2_free_callbacks();
    trust_free();
    resolver_free();
    forward_free();
    worker_config_release();
    loop_free();
    return NULL;
}

bool worker_run(unsigned loop_count, struct error *error) {
    worker_config_set_shared(loop_count > 0);
    /* A service manager signals every process at once. We stop when the keeper says, with the log complete.
     */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);

    heap_configure(loop_count ? loop_count : 1);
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
