/* The keeper process: it holds the policy, the secret stores and the CA key, and never parses traffic. */
#pragma once

#include "base/list.h"
#include "conf/policy.h"

#include <event2/event.h>

struct keeper {
    const struct policy_source *source;
    struct policy *policy;
    bool is_private; /* it serves the one launcher that started it */
    struct event_base *base;
    struct secret_store *secrets;
    struct authority *authority;
    struct supervisor *supervisor;
    struct list sessions;
    int audit;
    struct buffer extra_roots;
    VECTOR(int) listeners; /* as many as the policy has, or none */
    struct arena arena;
    void (*on_ready)(const struct keeper *keeper);
    bool has_failed;
    struct error failure;
};

/* The shared proxy. Calls `on_ready` once it serves, and returns after a signal to stop. */
bool keeper_serve(const struct policy_source *source, void (*on_ready)(const struct keeper *keeper),
                  struct error *error);
/* A private proxy, until the launcher at the other end of `socket` hangs up. The caller keeps the socket. */
bool keeper_serve_launcher(const struct policy_source *source, int socket, struct error *error);

/* Checks and appends `upstream.ca`, if the policy has one. */
bool keeper_read_extra_roots(const struct policy *policy, struct buffer *pem, struct error *error);
/* Made at first need for a private proxy, so that the launcher can work meanwhile. NULL on error. */
struct authority *keeper_authority(struct keeper *keeper, struct error *error);
void keeper_fail(struct keeper *keeper, const struct error *error);
