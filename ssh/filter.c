#include "ssh/filter.h"

#include "base/control.h"
#include "base/file.h"
#include "base/landlock.h"
#include "base/process.h"
#include "base/signing_report.h"
#include "base/system.h"
#include "base/system_calls.h"
#include "ssh/agent.h"
#include "ssh/judge.h"
#include "ssh/wire.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    LAUNCHER = CONTROL_INHERITED_DESCRIPTOR + SSH_FILTER_LAUNCHER,
    LISTENER = CONTROL_INHERITED_DESCRIPTOR + SSH_FILTER_LISTENER,
    PERMITS = CONTROL_INHERITED_DESCRIPTOR + SSH_FILTER_PERMITS,
    CLIENT_LIMIT = 64, /* more wait their turn */
    BURST = 200,
    INTERVAL_MS = 10,                /* between messages, after a burst */
    AGENT_PATIENCE_MS = 2 * MINUTES, /* it may wait for the user to confirm, or to touch a key */
    LENGTH_SIZE = 4,
};

struct client {
    int socket;
    struct buffer received;
    struct ssh_binding binding;
};

struct filter_state {
    struct ssh_permits permits;
    struct client clients[CLIENT_LIMIT];
    size_t client_count;
    uint64_t paid_until; /* when the messages so far would have been done, had each taken INTERVAL_MS */
};

static const char failure = AGENT_FAILURE;

/* Messages past the rate are delayed and not refused, so that a long rebase still goes through. */
static void throttle(struct filter_state *filter) {
    uint64_t now = clock_now();
    filter->paid_until = (filter->paid_until > now ? filter->paid_until : now) + INTERVAL_MS;
    if (filter->paid_until - now > (uint64_t)BURST * INTERVAL_MS)
        poll(NULL, 0, INTERVAL_MS);
}

/* Returns a connection to the real agent, or -1 if the request was or is now refused. */
static int report(const struct filter_state *filter, const struct ssh_verdict *verdict) {
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer details = {0};
    struct control_number index;
    struct control_message answer;
    struct control_message message =
        signing_report_pack(&(struct signing_report){.kind = slice_of(verdict->kind),
                                                     .why = slice_of(verdict->why),
                                                     .url = verdict->login ? verdict->login->url : SLICE(""),
                                                     .key = verdict->key,
                                                     .host_key = verdict->host_key,
                                                     .digest = verdict->digest,
                                                     .user = verdict->user},
                            &details);
    if (verdict->login)
        message.fields[SIGNING_OWN_FIELD] =
            control_format_number(&index, (uint64_t)(verdict->login - filter->permits.logins.items));
    if (!control_send(LAUNCHER, &message) ||
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){LAUNCHER, POLLIN}, 1, -1)) < 0 ||
        !control_receive(LAUNCHER, &storage, &answer))
        _exit(EXIT_SUCCESS); /* the sandbox has ended */
    return answer.descriptor_count ? answer.descriptors[0] : -1;
}

/* The agent sees the binding too, so that a key that `ssh-add -h` tied to some hosts stays tied to them. */
static bool sign(int agent, const struct client *client, bool is_login, struct slice message,
                 struct buffer *answer) {
    return (!is_login || ssh_agent_ask(agent, buffer_slice(&client->binding.message), answer,
                                       AGENT_PATIENCE_MS, LAUNCHER)) &&
           ssh_agent_ask(agent, message, answer, AGENT_PATIENCE_MS, LAUNCHER) &&
           buffer_slice(answer).data[0] == AGENT_SIGNED;
}

/* False if the client is to be dropped. One that leaves its answers unread is. */
static bool serve_message(struct filter_state *filter, struct client *client, struct slice message) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer signature = {0};
    AUTO_BUFFER struct buffer framed = {0};
    struct ssh_verdict verdict =
        ssh_judge(&arena, &filter->permits, &client->binding, message, (uint64_t)time(NULL));
    struct slice answer = verdict.action == SSH_ANSWER ? verdict.answer : SLICE_OF_STRUCT(failure);
    AUTO_CLOSE int agent = verdict.action == SSH_ANSWER ? -1 : report(filter, &verdict);
    if (verdict.action == SSH_SIGN && agent >= 0) {
        verdict.why = "your ssh-agent did not sign; it may be locked, or have lost the key, or you declined";
        if (sign(agent, client, verdict.login != NULL, message, &signature))
            answer = buffer_slice(&signature);
        else
            report(filter, &verdict);
    }
    ssh_append_string(&framed, answer);
    answer = buffer_slice(&framed);
    return send(client->socket, answer.data, answer.length, MSG_DONTWAIT | MSG_NOSIGNAL) ==
           (ssize_t)answer.length;
}

/* The size of the message that has begun to arrive, with its length; or that of a length alone. */
static uint64_t awaited_size(const struct client *client) {
    return LENGTH_SIZE + ssh_take_number(&(struct ssh_reader){buffer_slice(&client->received)}, LENGTH_SIZE);
}

/* Reads no further than one message, so that each client gets its turn. */
static bool serve_client(struct filter_state *filter, struct client *client) {
    struct buffer *received = &client->received;
    size_t missing = awaited_size(client) - buffer_length(received);
    ssize_t count = recv(client->socket, buffer_reserve(received, missing), missing, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    buffer_commit(received, (size_t)count);
    bool is_too_long = awaited_size(client) > LENGTH_SIZE + SSH_MESSAGE_LIMIT;
    if (!is_too_long && buffer_length(received) < awaited_size(client))
        return true;
    throttle(filter);
    if (is_too_long) {
        report(filter, &(struct ssh_verdict){.kind = "other", .why = "the request is larger than 32 KiB"});
        return false;
    }
    bool is_served = serve_message(filter, client, slice_skip(buffer_slice(received), LENGTH_SIZE));
    buffer_clear(received);
    return is_served;
}

static void drop_client(struct filter_state *filter, struct client *client) {
    close(client->socket);
    buffer_free(&client->received);
    buffer_free(&client->binding.message);
    *client = filter->clients[--filter->client_count];
}

/* False once the launcher has gone. */
static bool take_turn(struct filter_state *filter) {
    struct pollfd watched[2 + CLIENT_LIMIT] = {{LAUNCHER, POLLIN},
                                               {filter->client_count < CLIENT_LIMIT ? LISTENER : -1, POLLIN}};
    for (size_t i = 0; i < filter->client_count; i++)
        watched[2 + i] = (struct pollfd){filter->clients[i].socket, POLLIN};
    poll(watched, 2 + filter->client_count, -1);
    for (size_t i = filter->client_count; i-- > 0;)
        if (watched[2 + i].revents && !serve_client(filter, &filter->clients[i]))
            drop_client(filter, &filter->clients[i]);
    int socket = watched[1].revents ? accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (socket >= 0)
        filter->clients[filter->client_count++] = (struct client){socket};
    return !watched[0].revents;
}

static bool confine(struct error *error) {
    prctl(PR_SET_NAME, "netpolicy-ssh");
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL); /* while files can be opened */
    close(STDOUT_FILENO);
    AUTO_CLOSE int rules = landlock_abi() ? landlock_new(error) : -1;
    return (!privilege_is_root() || privilege_become(HOLDER_ID, error)) && privilege_drop(0, error) &&
           (prctl(PR_SET_DUMPABLE, 0) == 0 || fail(error, "cannot forbid tracing: %m")) &&
           (!landlock_abi() || (rules >= 0 && landlock_enforce(rules, error))) &&
           system_calls_restrict(FILTER_SSH, error);
}

void ssh_filter_run(void) {
    static struct filter_state filter;
    struct arena arena = {0};
    struct buffer packed = {0};
    struct error error = {"the ssh-agent filter cannot read its orders"};
    if (!descriptor_read_whole(PERMITS, &packed) ||
        !ssh_permits_unpack(&arena, buffer_slice(&packed), &filter.permits) || !confine(&error)) {
        control_tell_failure(LAUNCHER, &error);
        _exit(EXIT_FAILURE);
    }
    control_send(LAUNCHER, &(struct control_message){CONTROL_DONE});
    while (take_turn(&filter))
        continue;
    _exit(EXIT_SUCCESS); /* the filter has no room for libraries' exit handlers */
}
