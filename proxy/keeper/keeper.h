/* The keeper process: it holds the policy, the secret stores and the CA key, and never parses traffic.
 *
 * The files of this folder share one struct keeper and one event loop. They fall into these groups:
 * - the policy: config, reload;
 * - launchers and commands: session*, administer, caller, label, spec, status, secret_status, audit_event;
 * - the worker: supervisor, worker_setup, worker_requests, file_copy;
 * - tokens and quotas: tokens, token_store, rates, identity, open_counts;
 * - calls to models: calls, reservations, budgets, estimate;
 * - requests that wait for a person: question, questions, answers, offer, approver;
 * - start and end: listen_sockets, control_socket, service, takeover, handover, moved_session, stopping;
 * - on a node of a cluster: cluster_node.
 * ca/, ledger/ and secrets/ lie below them, and know nothing of struct keeper. */
#pragma once

#include "base/list.h"
#include "proxy/common/audit_file.h"
#include "proxy/keeper/cluster_node.h"
#include "proxy/keeper/config.h"
#include "proxy/keeper/file_copy.h"
#include "proxy/keeper/open_counts.h"
#include "proxy/keeper/token_store.h"

#include <event2/event.h>
#include <time.h>

typedef VECTOR(int) descriptor_vector;

struct keeper {
    struct keeper_config config;
    const struct policy *policy; /* the same as config.policy; the secret store frees it */
    uint64_t config_serial;
    time_t started;
    time_t loaded;
    struct error reload_failure; /* empty unless the last reload failed */
    bool is_private;             /* it serves the one launcher that started it */
    bool is_stopping;            /* it has had a SIGTERM */
    bool is_draining;            /* it takes no more connections */
    bool is_drained;
    uint64_t closing_serial; /* the sync that proves the worker's `listen` sockets closed, or 0 */

    struct event_base *base;
    struct secret_store *secrets;
    struct authority *authority;
    struct supervisor *supervisor;
    struct acceptor *control;
    struct cluster_node *node; /* NULL unless it serves a node of a Kubernetes cluster */
    struct takeover *takeover; /* NULL unless the proxy that this one replaces still runs */
    struct handover *handover; /* NULL unless a successor has asked to take over and still runs */
    struct list sessions;
    struct list askers; /* the tenants that have questions, or lately had */
    struct token_list {
        struct arena arena;
        token_vector all;
        struct table by_tenant;
    } tokens;
    struct event *token_expiry;
    struct event *grants_ended;
    struct event *grace_over;
    struct event *drain_over;
    struct file_copy resolv_conf;
    struct file_copy hosts;
    struct audit_file audit;
    uint64_t lost_events;        /* since the audit log was last written */
    int control_socket;          /* of a shared proxy, or -1 */
    int metrics;                 /* or -1 */
    descriptor_vector listeners; /* one for each `listen` address; none in a private proxy */
    struct open_counts open_counts;
    struct spending_state {
        struct list accounts; /* these two are for budgets.c, and the rest for reservations.c */
        struct table by_name;
        struct list waiting;
        struct list in_flight;
        struct list unsettled; /* they have ended, and the ledger could not be written */
        struct table by_serial;
        uint64_t pass; /* how often the waiting calls have been gone through */
        struct event *retry;
        uint64_t next_forgetting; /* for budgets_forget_containers() */
    } spending;
    struct table last_replies;
    struct arena arena;

    bool is_ready;
    void (*on_ready)(const struct keeper *keeper);
    bool has_failed;
    struct error failure;
};

/* Runs a shared proxy. Calls `on_ready` once it serves, and returns after a signal to stop. */
bool keeper_serve(const struct policy_source *source, void (*on_ready)(const struct keeper *keeper),
                  struct error *error);
/* The same for a node of a cluster. It also returns after a successor has taken over. */
bool keeper_serve_node(struct cluster_node *node, void (*on_ready)(const struct keeper *keeper),
                       struct error *error);

/* Runs a private proxy until the launcher at the other end of `socket` hangs up. The caller keeps that
 * socket. Commands such as `credproxy status` connect to the listening socket `registration`. */
bool keeper_serve_launcher(const struct policy_source *source, int socket, int registration,
                           struct error *error);

/* Returns the CA, or NULL on error. A private proxy makes its CA at the first call, so that the launcher can
 * work meanwhile. */
struct authority *keeper_authority(struct keeper *keeper, struct error *error);

/* Whether the name is that of an attached sandbox or network, of a valid token, or of the clients of an
 * anonymous address. */
bool keeper_knows_tenant(struct keeper *keeper, struct slice name);

/* Marks the proxy as ready, once its worker serves and any predecessor has handed everything over. Call it
 * after either event. */
void keeper_on_progress(struct keeper *keeper);

void keeper_fail(struct keeper *keeper, const struct error *error);
