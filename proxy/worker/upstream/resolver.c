/* The worker may open neither file, and c-ares takes that as a reason to ask 127.0.0.1. So we read the
 * keeper's copies, and tell c-ares everything.
 *
 * Each lookup has a channel of its own. It starts from the present settings and can be cancelled, and c-ares
 * carries nothing from one sandbox's lookup to the next: no cached answer, source port or shortened time-out.
 */
#include "proxy/worker/upstream/resolver.h"

#include "base/file.h"
#include "proxy/worker/upstream/name_files.h"

#define CARES_NO_DEPRECATED /* Debian 12's version has none of the replacements */
#include <ares.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_TRY_MS = 1500,
    TRIES = 6, /* each waits twice as long, but late in a search list new versions start from 250 ms */
    SILENCE_LIMIT_MS = 6000,
};

struct query {
    struct lookup *lookup;
    struct task *done;
    ares_channel channel;
    struct list sockets;
    struct deadline tick;
    uint64_t heard_at;
    int given_socket; /* or -1 */
};

struct watched_socket {
    struct list link;
    struct event *event;
};

static int resolv_conf_copy = -1;
static int hosts_copy = -1;

static _Thread_local struct buffer file_text;
static _Thread_local size_t rotation;
static _Thread_local bool lacks_servers;

void resolver_configure(int resolv_conf, int hosts) {
    resolv_conf_copy = resolv_conf;
    hosts_copy = hosts;
}

void resolver_free(void) {
    buffer_free(&file_text);
}

static bool read_copy(int copy, struct lookup *lookup) {
    buffer_clear(&file_text);
    if (!descriptor_read_whole(copy, &file_text))
        lookup->problem = "the proxy cannot read its copy of /etc/hosts or /etc/resolv.conf";
    return !lookup->problem;
}

static void take_next(struct lookup *lookup, const address_vector *found, size_t *next, bool is_v4) {
    while (*next < found->count && address_is_v4(&found->items[*next]) != is_v4)
        ++*next;
    if (*next < found->count && lookup->count < LOOKUP_ADDRESS_LIMIT)
        lookup->addresses[lookup->count++] = found->items[(*next)++];
}

static void take_addresses(struct lookup *lookup, const address_vector *found) {
    size_t next_v4 = 0;
    size_t next_v6 = 0;
    for (size_t round = 0; round < LOOKUP_ADDRESS_LIMIT; round++) {
        take_next(lookup, found, &next_v4, true);
        take_next(lookup, found, &next_v6, false);
    }
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer) {
    struct lookup *lookup = context;
    AUTO_ARENA struct arena arena = {0};
    address_vector found = {0};
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node; node = node->ai_next)
        vector_push(&arena, &found, endpoint_from_socket(node->ai_addr).address);
    take_addresses(lookup, &found);
    lookup->is_answered = status == ARES_SUCCESS || status == ARES_ENODATA || status == ARES_ENOTFOUND ||
                          status == ARES_ESERVFAIL || status == ARES_EREFUSED;
    if (!lookup->problem)
        lookup->problem = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    if (answer)
        ares_freeaddrinfo(answer);
}

/* A channel cannot be destroyed from its own callbacks, so this follows each call that may run them. */
static void finish_or_wait(struct query *query) {
    if (query->lookup->problem) {
        task_schedule(query->done);
        lookup_cancel(query->lookup);
    } else {
        deadline_set(&query->tick, 0);
    }
}

static void on_socket(evutil_socket_t socket, short what, void *context) {
    struct query *query = context;
    if (what & EV_READ)
        query->heard_at = loop_now();
    ares_process_fd(query->channel, what & EV_READ ? socket : ARES_SOCKET_BAD,
                    what & EV_WRITE ? socket : ARES_SOCKET_BAD);
    finish_or_wait(query);
}

static void on_tick(struct deadline *tick) {
    struct query *query = CONTAINER_OF(tick, struct query, tick);
    if (loop_now() - query->heard_at < SILENCE_LIMIT_MS)
        ares_process_fd(query->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    else
        query->lookup->problem = ares_strerror(ARES_ETIMEOUT);
    finish_or_wait(query);
}

static void on_socket_state(void *context, ares_socket_t socket, int reads, int writes) {
    struct query *query = context;
    list_each (link, &query->sockets) {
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
    watched->event = event_watch(loop_base(), socket, what, on_socket, query);
    list_append(&query->sockets, &watched->link);
}

/* Each is tried alone first, because one bad entry makes c-ares refuse the whole list. */
static bool set_servers(ares_channel channel, const struct resolv_conf *settings) {
    AUTO_BUFFER struct buffer usable = {0};
    size_t first = settings->rotates ? rotation++ : 0;
    for (size_t i = 0; i < settings->servers.count; i++) {
        const char *server = settings->servers.items[(first + i) % settings->servers.count];
        if (ares_set_servers_ports_csv(channel, server) == ARES_SUCCESS)
            buffer_append_format(&usable, "%s%s", buffer_length(&usable) ? "," : "", server);
    }
    return buffer_length(&usable) &&
           ares_set_servers_ports_csv(channel, buffer_string(&usable)) == ARES_SUCCESS;
}

static int swap_socket(ares_socket_t made, int type, void *query) {
    return type == SOCK_DGRAM && dup3(((struct query *)query)->given_socket, made, O_CLOEXEC) >= 0
               ? ARES_SUCCESS
               : -1;
}

/* Returns the problem, or NULL. */
static const char *open_channel(struct query *query, const struct resolv_conf *settings) {
    static const char no_servers[] =
        "the proxy's /etc/resolv.conf is unreadable or has no usable `nameserver`";
    struct ares_options options = {
        .flags = (settings->uses_tcp ? ARES_FLAG_USEVC : 0) | (settings->uses_edns ? ARES_FLAG_EDNS : 0) |
                 (query->given_socket >= 0 ? ARES_FLAG_IGNTC | ARES_FLAG_NOCHECKRESP : 0),
        .timeout = FIRST_TRY_MS,
        .tries = TRIES,
        .ndots = settings->ndots,
        .domains = (char **)settings->domains.items,
        .ndomains = (int)settings->domains.count,
        .lookups = "b",
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = query};
    int status = ares_init_options(&query->channel, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS |
                                       ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB |
                                       ARES_OPT_NOROTATE);
    if (status != ARES_SUCCESS)
        return ares_strerror(status);
    bool has_servers = set_servers(query->channel, settings);
    if (query->given_socket >= 0) {
        ares_set_socket_configure_callback(query->channel, swap_socket, query);
        return has_servers ? NULL : ares_strerror(ARES_EBADSTR);
    }
    if (!has_servers && !lacks_servers)
        log_line("cannot look up names: %s", no_servers);
    lacks_servers = !has_servers;
    return has_servers ? NULL : no_servers;
}

static void start_query(struct lookup *lookup, const struct host *host, const struct resolv_conf *settings,
                        int socket, struct task *done) {
    struct query *query = lookup->query = memory_new(sizeof *query);
    *query = (struct query){.lookup = lookup,
                            .done = done,
                            .tick.expire = on_tick,
                            .heard_at = loop_now(),
                            .given_socket = socket};
    lookup->problem = open_channel(query, settings);
    /* Sorting would connect a socket to each answer before the guard has seen it. */
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
                                        .ai_family = socket < 0 ? AF_UNSPEC : AF_INET};
    if (!lookup->problem)
        ares_getaddrinfo(query->channel, host->name, NULL, &hints, on_answer, lookup);
    finish_or_wait(query);
}

static void ask_name_servers(struct lookup *lookup, const struct host *host, struct task *done) {
    AUTO_ARENA struct arena arena = {0};
    struct resolv_conf settings = resolv_conf_parse(&arena, buffer_slice(&file_text));
    resolv_conf_narrow_search(&settings, slice_of(host->name));
    start_query(lookup, host, &settings, -1, done);
}

void lookup_start_through(struct lookup *lookup, const struct host *host, const char *server, int socket,
                          struct task *done) {
    struct resolv_conf settings = {.servers = {&server, 1}};
    *lookup = (struct lookup){0};
    start_query(lookup, host, &settings, socket, done);
}

void lookup_start(struct lookup *lookup, const struct host *host, struct task *done) {
    *lookup = (struct lookup){0};
    if (host->is_address) {
        *lookup = (struct lookup){.addresses = {host->address}, .count = 1};
    } else if (!host_is_local(host) && read_copy(hosts_copy, lookup)) {
        AUTO_ARENA struct arena arena = {0};
        address_vector found = hosts_find(&arena, buffer_slice(&file_text), slice_of(host->name));
        take_addresses(lookup, &found);
    }
    if (!lookup->count && (host_is_local(host) || host_is_below_localhost(host)))
        *lookup = (struct lookup){.addresses = {loopback_v4, loopback_v6}, .count = 2};
    if (!lookup->count && read_copy(resolv_conf_copy, lookup))
        ask_name_servers(lookup, host, done);
    else
        task_schedule(done);
}

void lookup_cancel(struct lookup *lookup) {
    struct query *query = lookup->query;
    if (!query)
        return;
    if (query->channel)
        ares_destroy(query->channel);
    deadline_cancel(&query->tick);
    free(query);
    lookup->query = NULL;
}
