/* The keeper process: it holds the policy, the secret stores and the CA key, and never parses traffic. */
#pragma once

#include "base/list.h"
#include "proxy/keeper/config.h"
#include "proxy/keeper/file_copy.h"
#include "proxy/keeper/open_counts.h"
#include "proxy/keeper/token_store.h"

#include <event2/event.h>
#include <time.h>

typedef VECTOR(int) descriptor_vector;

struct keeper {
    struct keeper_config config;
    const struct policy *policy; /* the config's; the secret store frees it */
    uint64_t config_serial;
    time_t started;
    time_t loaded;
    struct error reload_failure; /* empty unless the last reload failed */
    bool is_private;             /* it serves the one launcher that started it */
    bool is_stopping;            /* it has had a SIGTERM */
    bool is_draining;            /* it takes no more connections */
    bool is_drained;
    uint64_t closing_serial; /* of the sync after which the worker has let go of the addresses; or 0 */

    struct event_base *base;
    struct secret_store *secrets;
    struct authority *authority;
    struct supervisor *supervisor;
    struct acceptor *control;
    struct takeover *takeover; /* while the proxy that it replaces still runs */
    struct handover *handover; /* from when a successor asks, for as long as that one runs */
    struct list sessions;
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
    int audit;
    int control_socket;          /* of a shared proxy, or -1 */
    int metrics;                 /* or -1 */
    descriptor_vector listeners; /* as many as the policy has, or none */
    struct open_counts open_counts;
    struct table last_replies;
    struct arena arena;

    bool is_ready;
    void (*on_ready)(const struct keeper *keeper);
    bool has_failed;
    struct error failure;
};

/* The shared proxy. Calls `on_ready` once it serves, and returns after a signal to stop. */
bool keeper_serve(const struct policy_source *source, void (*on_ready)(const struct keeper *keeper),
                  struct error *error);

/* A private proxy, until the launcher at the other end of `socket` hangs up. The caller keeps that socket.
 * Commands reach it at `registration`. */
bool keeper_serve_launcher(const struct policy_source *source, int socket, int registration,
                           struct error *error);

/* Made at first need for a private proxy, so that the launcher can work meanwhile. NULL on error. */
struct authority *keeper_authority(struct keeper *keeper, struct error *error);

/* A sandbox, a network, a token's tenant, or whoever uses an anonymous address. */
bool keeper_knows_tenant(struct keeper *keeper, struct slice name);

/* When the worker first serves, and when a predecessor has handed everything over. */
void keeper_on_progress(struct keeper *keeper);

void keeper_fail(struct keeper *keeper, const struct error *error);
