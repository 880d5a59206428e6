#include "proxy/worker/upstream/peers.h"

#include "base/control.h"
#include "base/sandbox_network.h"
#include "conf/judging/matcher.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/upstream/name_files.h"

#include <errno.h>
#include <stdlib.h>

#define DOCKERS_RESOLVER "127.0.0.11"

struct peer_source {
    int channel;
    bool is_trusted;
};

struct peer_search {
    struct lookup *lookup;
    const struct host *host;
    struct task *done;
    struct task resolved;
    struct event *waiting;
    int answers;
    int udp;
    int tcp;
    const char *problem;
};

struct peer_source *peer_source_new(int channel, bool is_trusted) {
    struct peer_source *source = memory_new(sizeof *source);
    *source = (struct peer_source){channel, is_trusted};
    return source;
}

void peer_source_free(struct peer_source *source) {
    if (source)
        descriptor_close(&source->channel);
    free(source);
}

static bool has_peers_name(const struct peer_source *source, const struct host *host) {
    return source && !host->is_address && !host_is_local(host) && !slice_has(slice_of(host->name), '.');
}

static void ignore(const struct credential *credential, void *context) {
}

bool peer_is_possible(const struct peer_source *source, const struct host *host) {
    return has_peers_name(source, host) &&
           (source->is_trusted ||
            !matcher_visit_credentials(worker_policy()->credentials_by_host, host, ignore, NULL));
}

const char *peer_explain_absence(const struct peer_source *source, const struct host *host) {
    if (!has_peers_name(source, host))
        return NULL;
    return peer_is_possible(source, host)
               ? "no running container on its networks has this name, and the host does not know it"
               : "a peer can have a secret only if root or the proxy's own user runs the engine";
}

/* An engine's resolver passes on the names that it does not know, so its answer may be for a host far away.
 * The holder's sockets pass no gateway, so one connects only to an address on the container's own networks.
 * For UDP that sends nothing. */
static bool is_on_its_networks(struct peer_search *search, const struct address *address) {
    struct sockaddr none = {.sa_family = AF_UNSPEC};
    union socket_address target;
    socklen_t length = endpoint_to_socket(&(struct endpoint){*address, DNS_PORT}, &target);
    if (address_is_loopback(address) || address_is_unspecified(address) ||
        range_contains(&sandbox_addresses, address))
        return false;
    if (connect(search->udp, &none, sizeof none) == 0 && connect(search->udp, &target.any, length) == 0)
        return true;
    if (errno != ENETUNREACH)
        search->problem = strerrordesc_np(errno);
    return false;
}

static void give_up(struct peer_search *search, const char *problem) {
    search->problem = problem;
    task_schedule(search->done);
}

/* An engine answers for its own names from memory. So SERVFAIL and REFUSED mean "no such peer" too: Docker
 * says so on an internal network, and passes on what the host's resolver says. Silence tells us nothing. */
static void on_resolved(struct task *task) {
    struct peer_search *search = CONTAINER_OF(task, struct peer_search, resolved);
    struct lookup *lookup = search->lookup;
    size_t kept = 0;
    if (!lookup->is_answered)
        search->problem = "the engine's resolver did not answer";
    for (size_t i = 0; i < lookup->count; i++)
        if (is_on_its_networks(search, &lookup->addresses[i]))
            lookup->addresses[kept++] = lookup->addresses[i];
    lookup->count = kept;
    descriptor_close(&search->udp);
    task_schedule(search->done);
}

static void stop_waiting(struct peer_search *search) {
    if (search->waiting)
        event_free(search->waiting);
    search->waiting = NULL;
}

/* On a network with no names, such as the default bridge, the engine lists only the host's servers. */
static void ask_engine(struct peer_search *search, struct slice resolv_conf) {
    AUTO_ARENA struct arena arena = {0};
    string_vector servers = resolv_conf_parse(&arena, resolv_conf).servers;
    struct address address;
    vector_each (server, &servers) {
        if (!address_parse(slice_of(*server), &address) || !address_is_v4(&address))
            continue;
        if (!slice_equals(slice_of(*server), SLICE(DOCKERS_RESOLVER)) &&
            !is_on_its_networks(search, &address))
            break;
        lookup_start_through(search->lookup, search->host, *server, search->udp, &search->resolved);
        return;
    }
    task_schedule(search->done);
}

static void on_answer(evutil_socket_t socket, short what, void *context) {
    struct peer_search *search = context;
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    stop_waiting(search);
    if (control_receive(socket, &storage, &answer) && answer.descriptor_count == 2 &&
        evutil_make_socket_nonblocking(answer.descriptors[0]) == 0 &&
        evutil_make_socket_nonblocking(answer.descriptors[1]) == 0) {
        search->udp = descriptor_take(&answer.descriptors[0]);
        search->tcp = descriptor_take(&answer.descriptors[1]);
        ask_engine(search, answer.fields[0]);
    } else {
        give_up(search, "the proxy got no sockets in the container's network");
    }
    control_close_descriptors(&answer);
    descriptor_close(&search->answers);
}

static void ask_holder(evutil_socket_t channel, short what, void *context) {
    struct peer_search *search = context;
    int ends[2] = {-1, -1};
    stop_waiting(search);
    bool is_sent =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        control_send_now(channel, &(struct control_message){CONTROL_GET_PEER_SOCKETS,
                                                            .descriptors = {ends[1]}, .descriptor_count = 1});
    if (is_sent) {
        search->answers = descriptor_take(&ends[0]);
        search->waiting = event_watch(loop_base(), search->answers, EV_READ, on_answer, search);
    } else if (errno == EAGAIN) {
        search->waiting = event_watch(loop_base(), channel, EV_WRITE, ask_holder, search);
    } else {
        give_up(search, strerrordesc_np(errno));
    }
    descriptor_close(&ends[0]);
    descriptor_close(&ends[1]);
}

struct peer_search *peer_search_start(const struct peer_source *source, struct lookup *lookup,
                                      const struct host *host, struct task *done) {
    struct peer_search *search = memory_new(sizeof *search);
    *search = (struct peer_search){.lookup = lookup,
                                   .host = host,
                                   .done = done,
                                   .resolved.run = on_resolved,
                                   .answers = -1,
                                   .udp = -1,
                                   .tcp = -1};
    *lookup = (struct lookup){0};
    ask_holder(source->channel, EV_WRITE, search);
    return search;
}

const char *peer_search_problem(const struct peer_search *search) {
    return search->problem;
}

int peer_search_socket(const struct peer_search *search) {
    return search->tcp;
}

void peer_search_free(struct peer_search *search) {
    if (!search)
        return;
    lookup_cancel(search->lookup);
    stop_waiting(search);
    task_cancel(&search->resolved);
    descriptor_close(&search->answers);
    descriptor_close(&search->udp);
    descriptor_close(&search->tcp);
    free(search);
}
