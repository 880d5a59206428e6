#include "proxy/worker/ingress/listeners.h"

#include "proxy/common/certified_key.h"
#include "proxy/common/event/acceptor.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/ingress/dns.h"
#include "proxy/worker/ingress/ingress.h"
#include "proxy/worker/ingress/tenancy.h"
#include "proxy/worker/tenant/holds.h"
#include "proxy/worker/upstream/peers.h"

struct listener {
    struct list link;
    struct tenant *tenant;
    struct acceptor *acceptor;
    int dns_socket;
    struct event *dns_readable;
    struct list ingresses;
    size_t index; /* under `listen`, from 1 */
    SSL_CTX *tls; /* or NULL */
};

static _Thread_local struct list listeners;
static _Thread_local struct certified_key
    *certificates; /* for each of `listen`; they come before the sockets */

static void on_accepted(void *owner, int socket) {
    struct listener *listener = owner;
    SSL *session = listener->tls ? memory_require(SSL_new(listener->tls)) : NULL;
    if (session) {
        SSL_set_accept_state(session);
        certified_key_use(&certificates[listener->index - 1],
                          session); /* if that fails, so does the handshake */
    }
    ingress_accept(socket, session, listener->tenant, &listener->ingresses);
}

static void on_dns_readable(evutil_socket_t socket, short what, void *context) {
    dns_serve_datagrams(socket, ((struct listener *)context)->tenant);
}

static struct listener *listener_of(struct list *link) {
    return CONTAINER_OF(link, struct listener, link);
}

static struct listener *listener_new(struct tenant *tenant, int *socket) {
    struct listener *listener = memory_new(sizeof *listener);
    *listener = (struct listener){.tenant = tenant, .dns_socket = -1};
    listener->acceptor = acceptor_new(loop_base(), descriptor_take(socket), on_accepted, listener);
    list_append(&listeners, &listener->link);
    return listener;
}

void listeners_add_address(struct control_message *message) {
    uint64_t index = 0;
    if (!slice_to_number(message->fields[0], UINT32_MAX, &index) || index >= worker_policy()->listen.count ||
        !message->descriptor_count)
        return;
    const struct listen_address *listen = &worker_policy()->listen.items[index];
    struct listener *listener =
        listener_new(tenant_new(SLICE(ANONYMOUS_NAME), slice_of(listen->profile),
                                listen->is_anonymous ? ACCESS_ANONYMOUS : ACCESS_NONE),
                     message->descriptors);
    listener->index = index + 1;
    if (!listen->certificate)
        return;
    listener->tls = memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_session_cache_mode(listener->tls, SSL_SESS_CACHE_OFF);
    if (SSL_CTX_get_min_proto_version(listener->tls) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(listener->tls, TLS1_2_VERSION);
}

void listeners_set_certificate(const struct control_message *message) {
    uint64_t index = 0;
    if (!slice_to_number(message->fields[0], UINT32_MAX, &index) || index >= worker_policy()->listen.count)
        return;
    if (!certificates)
        certificates = memory_new(worker_policy()->listen.count * sizeof *certificates);
    certified_key_free(&certificates[index]);
    certified_key_read(message->fields[1], message->fields[2],
                       &certificates[index]); /* the keeper has checked it */
}

static int descriptors_of(const struct listener *sandbox) {
    return 2 + (sandbox->tenant->pool.peers != NULL);
}

void listeners_add_sandbox(struct control_message *message) {
    if (message->descriptor_count < 2) {
        keeper_link_send(&(struct control_message){CONTROL_SANDBOX_LOST, {message->fields[0]}});
        return;
    }
    struct listener *listener = listener_new(
        tenant_new(message->fields[0], message->fields[1], ACCESS_SANDBOX), message->descriptors);
    struct sandbox_traits traits = {0};
    slice_to_struct(message->fields[3], &traits, sizeof traits);
    listener->tenant->is_entered = listener->tenant->is_awaited = traits.is_entered;
    listener->tenant->budget_flags = traits.budget_flags;
    if (message->fields[2].length)
        tenant_name_container(listener->tenant, message->fields[2]);
    if (message->descriptor_count > 2)
        listener->tenant->pool.peers =
            peer_source_new(descriptor_take(&message->descriptors[2]), traits.has_trusted_peers);
    listener->dns_socket = descriptor_take(&message->descriptors[1]);
    listener->dns_readable =
        event_watch(loop_base(), listener->dns_socket, EV_READ, on_dns_readable, listener);
    counter_add(COUNTER_SANDBOXES, 1);
    budgets_count_listeners(descriptors_of(listener));
}

static void listener_free(struct listener *listener) {
    acceptor_free(listener->acceptor);
    if (listener->dns_readable)
        event_free(listener->dns_readable);
    listener->tenant->is_awaited = false;
    holds_release_all(listener->tenant);
    descriptor_close(&listener->dns_socket);
    ingresses_abort(&listener->ingresses);
    if (!listener->index) {
        counter_add(COUNTER_SANDBOXES, -1);
        budgets_count_listeners(-descriptors_of(listener));
    }
    SSL_CTX_free(listener->tls);

    tenancy_end(listener->tenant);
    list_remove(&listener->link);
    free(listener);
}

void listeners_remove_sandbox(struct slice name) {
    list_each (link, &listeners) {
        struct listener *listener = listener_of(link);
        if (listener->tenant->access == ACCESS_SANDBOX &&
            slice_equals(name, slice_of(listener->tenant->name)))
            listener_free(listener);
    }
}

void listeners_remove_all(void) {
    list_each (link, &listeners)
        listener_free(listener_of(link));
    for (size_t i = 0; certificates && i < worker_policy()->listen.count; i++)
        certified_key_free(&certificates[i]);
    free(certificates);
}

void listeners_stop_accepting(void) {
    list_each (link, &listeners) {
        acceptor_free(listener_of(link)->acceptor);
        listener_of(link)->acceptor = NULL;
        if (listener_of(link)->dns_readable)
            event_del(listener_of(link)->dns_readable);
    }
}

bool listeners_have_newcomer(void) {
    list_each (link, &listeners)
        if (ingresses_have_newcomer(&listener_of(link)->ingresses))
            return true;
    return false;
}
