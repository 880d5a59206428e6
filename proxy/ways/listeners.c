#include "proxy/ways/listeners.h"

#include "proxy/io/acceptor.h"
#include "proxy/ways/dns.h"
#include "proxy/ways/ingress.h"

struct listener {
    struct list link;
    struct tenant *tenant;
    struct acceptor *acceptor;
    int dns_socket;
    struct event *dns_readable;
    struct list ingresses;
};

static _Thread_local struct list listeners;

static void on_accepted(void *owner, int socket) {
    struct listener *listener = owner;
    ingress_accept(socket, listener->tenant, &listener->ingresses);
}

static void on_dns_readable(evutil_socket_t socket, short what, void *context) {
    dns_serve_datagrams(socket, ((struct listener *)context)->tenant);
}

void listeners_add(struct slice name, enum access access, int socket, int dns_socket) {
    struct listener *listener = memory_new(sizeof *listener);
    listener->tenant = tenant_new(name, access);
    listener->acceptor = acceptor_new(loop_base(), socket, on_accepted, listener);
    listener->dns_socket = dns_socket;
    if (dns_socket >= 0)
        listener->dns_readable = event_watch(loop_base(), dns_socket, EV_READ, on_dns_readable, listener);
    list_append(&listeners, &listener->link);
}

static void listener_free(struct listener *listener) {
    acceptor_free(listener->acceptor);
    if (listener->dns_readable)
        event_free(listener->dns_readable);
    descriptor_close(&listener->dns_socket);
    ingresses_abort(&listener->ingresses);
    tenant_end(listener->tenant);
    list_remove(&listener->link);
    free(listener);
}

void listeners_remove_sandbox(struct slice name) {
    list_each (link, &listeners) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        if (listener->tenant->access == ACCESS_SANDBOX &&
            slice_equals(name, slice_of(listener->tenant->name)))
            listener_free(listener);
    }
}

void listeners_remove_all(void) {
    list_each (link, &listeners)
        listener_free(CONTAINER_OF(link, struct listener, link));
}
