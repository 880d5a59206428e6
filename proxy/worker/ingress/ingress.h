/* A client's connection, and what its way in has settled about where it leads. */
#pragma once

#include "proxy/worker/audit/audit.h"
#include "proxy/worker/io/connection.h"
#include "proxy/worker/tenant/tenant.h"

enum {
    CLIENT_HEAD_TIMEOUT_MS = 30 * SECONDS, /* for a handshake too */
    CLIENT_IDLE_TIMEOUT_MS = 15 * MINUTES,
};

enum via {
    VIA_PROXY,       /* addressed to the proxy itself: each request names its target */
    VIA_TRANSPARENT, /* captured on its way to somewhere else */
    VIA_CONNECT,
    VIA_SOCKS,
};

struct ingress {
    struct connection *connection;
    struct tenant *tenant;
    enum via via;
    struct origin origin; /* not for VIA_PROXY */
    bool is_host_fixed;   /* by CONNECT, SOCKS or TLS; else `origin.host` only stands for the address that was
                             dialled */

    /* Private. */
    struct list link;
    struct list stranger_link;
    struct tenant *payer; /* whose connections it counts among */

    struct task leaf_arrived;
    bool is_refused;
    bool has_begun;
    uint64_t accepted_at; /* 0 once it has made a request */
    void (*abort_handler)(void *handler);
    void *handler;
};

/* Takes the socket and `tls`, which may be NULL, and stays in `siblings` until it closes. */
void ingress_accept(int socket, SSL *tls, struct tenant *tenant, struct list *siblings);
void ingresses_abort(struct list *siblings);
bool ingresses_have_newcomer(const struct list *siblings); /* one whose first request may be on its way */

/* Gives the connection to a codec. `abort_handler` must end in ingress_close(). */
void ingress_hand_over(struct ingress *ingress, void (*on_ready)(void *handler),
                       void (*abort_handler)(void *handler), void *handler);
void ingress_close(struct ingress *ingress, enum closing how);
/* For a handler that is the ingress itself. */
void ingress_abort_handler(void *ingress);

/* A request on it has shown that it is this tenant's. */
void ingress_claim(struct ingress *ingress, struct tenant *tenant);

/* From here on the connection is this tenant's, and leads to this origin. */
void ingress_redirect(struct ingress *ingress, enum via via, struct tenant *tenant,
                      const struct origin *origin);
/* Takes the connection back, to see from its next bytes what it speaks. */
void ingress_await_protocol(struct ingress *ingress);

const char *ingress_via_name(const struct ingress *ingress);
/* For a refusal of the connection itself. `id` may be NULL. */
void ingress_record_refusal(const struct ingress *ingress, enum reason reason, const char *detail, char *id);
