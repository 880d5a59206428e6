#include "proxy/upstream/resolver.h"

#define CARES_NO_DEPRECATED /* Debian 12's version has none of the replacements */
#include <ares.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    QUERY_TIMEOUT_MS = 1500,
    QUERY_TRIES = 2,
};

/* c-ares cannot cancel one query, so the ticket outlives a cancelled lookup. */
struct lookup_ticket {
    struct lookup *lookup;
    struct task *done;
};

struct watched_socket {
    struct list link;
    struct event *event;
};

static _Thread_local struct {
    ares_channel channel;
    struct deadline tick;
    struct list sockets;
    size_t pending;
    struct stat configuration;
} resolver;

static char configuration_path[32];

void resolver_configure(int resolv_conf, int hosts) {
    AUTO_FREE char *hosts_path = memory_format("/proc/self/fd/%d", hosts);
    snprintf(configuration_path, sizeof configuration_path, "/proc/self/fd/%d", resolv_conf);
    setenv("CARES_HOSTS", hosts_path, 1);
}

static void keep_ticking(void) {
    if (resolver.pending)
        deadline_set(&resolver.tick, 0);
}

static void on_socket(evutil_socket_t socket, short what, void *unused) {
    ares_process_fd(resolver.channel, what & EV_READ ? socket : ARES_SOCKET_BAD,
                    what & EV_WRITE ? socket : ARES_SOCKET_BAD);
}

static void on_tick(struct deadline *tick) {
    ares_process_fd(resolver.channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    keep_ticking();
}

static void on_socket_state(void *unused, ares_socket_t socket, int reads, int writes) {
    list_each (link, &resolver.sockets) {
        struct watched_socket *watched = CONTAINER_OF(link, struct watched_socket, link);
        if (event_get_fd(watched->event) == socket) {
            list_remove(link);
            event_free(watched->event);
            free(watched);
        }
    }
    if (!reads && !writes)
        return;
    struct watched_socket *watched = memory_new(sizeof *watched);
    short what = (short)((reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));
    watched->event = event_watch(loop_base(), socket, what, on_socket, NULL);
    list_append(&resolver.sockets, &watched->link);
}

void resolver_free(void) {
    if (resolver.channel)
        ares_destroy(resolver.channel);
    resolver.channel = NULL;
    deadline_cancel(&resolver.tick);
}

/* A laptop that changes networks changes its resolver under a running proxy. */
static int open_current_channel(void) {
    struct stat now = {0};
    stat(configuration_path, &now);
    const struct stat *then = &resolver.configuration;
    bool is_current = now.st_ino == then->st_ino && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                      now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    if (resolver.channel && (is_current || resolver.pending))
        return ARES_SUCCESS;
    resolver_free();
    resolver.configuration = now;
    resolver.tick.expire = on_tick;
    struct ares_options options = {.timeout = QUERY_TIMEOUT_MS,
                                   .tries = QUERY_TRIES,
                                   .sock_state_cb = on_socket_state,
                                   .lookups = "fb",
                                   .resolvconf_path = configuration_path};
    return ares_init_options(&resolver.channel, &options,
                             ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB | ARES_OPT_LOOKUPS |
                                 ARES_OPT_RESOLVCONF);
}

static void take_next(struct lookup *lookup, const struct ares_addrinfo_node **node, int family) {
    while (*node && (*node)->ai_family != family)
        *node = (*node)->ai_next;
    if (!*node || lookup->count == LOOKUP_ADDRESS_LIMIT)
        return;
    lookup->addresses[lookup->count++] = endpoint_from_socket((*node)->ai_addr).address;
    *node = (*node)->ai_next;
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer) {
    struct lookup_ticket *ticket = context;
    struct lookup *lookup = ticket->lookup;
    if (lookup) {
        const struct ares_addrinfo_node *v4 = answer ? answer->nodes : NULL;
        const struct ares_addrinfo_node *v6 = v4;
        while ((v4 || v6) && lookup->count < LOOKUP_ADDRESS_LIMIT) {
            take_next(lookup, &v4, AF_INET);
            take_next(lookup, &v6, AF_INET6);
        }
        lookup->problem = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
        lookup->ticket = NULL;
        task_schedule(ticket->done);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    resolver.pending--;
    free(ticket);
}

void lookup_start(struct lookup *lookup, const struct host *host, struct task *done) {
    *lookup = (struct lookup){.addresses = {host->address}, .count = host->is_address};
    if (!host->is_address && host_is_local(host)) /* RFC 6761, 6.3 */
        *lookup = (struct lookup){{loopback_v4, loopback_v6}, 2};
    int status = lookup->count ? ARES_SUCCESS : open_current_channel();
    if (lookup->count || status != ARES_SUCCESS) {
        lookup->problem = ares_strerror(status);
        task_schedule(done);
        return;
    }
    lookup->ticket = memory_new(sizeof *lookup->ticket);
    *lookup->ticket = (struct lookup_ticket){lookup, done};
    resolver.pending++;
    /* Sorting would connect a socket to each answer before the guard has seen it. */
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT | ARES_AI_ENVHOSTS,
                                        .ai_family = AF_UNSPEC};
    ares_getaddrinfo(resolver.channel, host->name, NULL, &hints, on_answer, lookup->ticket);
    keep_ticking();
}

void lookup_cancel(struct lookup *lookup) {
    if (lookup->ticket)
        lookup->ticket->lookup = NULL;
    lookup->ticket = NULL;
}
