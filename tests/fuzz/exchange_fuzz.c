/* A whole worker, between a keeper, clients and origins that the input plays. The secret reaches no client,
 * log or other origin; nothing goes upstream that is denied or has no audit line; no descriptor is left.
 *
 * The input is a script. Each step is "@", a letter from `steps`, and text to send. In what an origin sends,
 * "$" and a letter stand for the secret: see append_echo(). A step is played whenever the worker would sleep,
 * so a run does not depend on timing. connect() is replaced, and reaches nothing but a socket pair. With
 * FUZZ_TRACE set, it prints what each peer received. */
#include "base/control.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/sandbox_network.h"
#include "proxy/common/json.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/worker/worker.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/received.h"
#include "tests/fuzz/scripted.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

enum {
    SECRET_SIZE = 32,
    PIECE_SIZE = 10,
    WEBSOCKET_RESERVED_BITS = 0x70,
    PEER_LIMIT = 16,
    READ_SIZE = 4096,
    DESCRIPTORS_WATCHED = 64,
    PORT_WITH_SECRET = 80,
    PORT_WITHOUT = 81,
    ROOTS = CONTROL_INHERITED_DESCRIPTOR + WORKER_SYSTEM_ROOTS,
    CHANNEL = CONTROL_INHERITED_DESCRIPTOR + WORKER_FIRST_CHANNEL,
};

#define LOCAL "addresses: [127.0.0.1], url: 'http://localhost"
#define SIGV4 "type: sigv4, access_key: id, session_token: key"
static const struct slice policy_text = SLICE_INIT(
    "secrets: {key: {env: KEY}, id: {env: ID}, aws: {env: AWS}, filed: {env: FILED}}\n"
    "allow:\n"
    "- {" LOCAL "', secret: key}\n"
    "- {" LOCAL "/basic', secret: key, auth: {type: basic, user: u}}\n"
    "- {" LOCAL "/query', secret: key, auth: {type: query, name: key}}\n"
    "- {" LOCAL "/git', secret: key, git: {push: refs/heads/agent/*}}\n"
    "- {" LOCAL "/mcp', secret: key, mcp: {tools: get_*}}\n"
    "- {" LOCAL
    "/form', secret: key, auth: {type: header, name: x-key, form_field: token, masked_field: [a, b]}}\n"
    "- {" LOCAL "/aws', secret: aws, auth: {" SIGV4 "}}\n"
    "- {" LOCAL "/s3', secret: aws, auth: {" SIGV4 ", service: s3, region: r}}\n"
    "- {" LOCAL ":81'}\n"
    "- {" LOCAL ":82', secret: filed}\n"
    "deny: ['http://localhost/denied', 'http://localhost:82']\n");

struct peer {
    int socket;
    uint16_t port; /* 0 for a client */
    struct buffer received;
    bool has_sent;
};

static struct run {
    struct slice script;
    char secret[SECRET_SIZE + 1];
    char basic[2 * SECRET_SIZE];
    char signing_key[SECRET_SIZE + 1]; /* no peer may get it */
    char filed[SECRET_SIZE + 1];       /* only serve_range() sends it */
    int keeper;
    int audit;
    uint64_t policy_serial;
    struct sockaddr_un listener;
    socklen_t listener_size;
    struct endpoint dialled; /* by the newest client */
    struct peer peers[PEER_LIMIT];
    size_t peer_count;
    struct peer *client;
    struct peer *origin;
} run;

/* The keeper. */

static void tell_worker(struct control_message message) {
    assert(control_send(run.keeper, &message));
    control_close_descriptors(&message);
}

static void send_secret(void) {
    AUTO_BUFFER struct buffer pair = {0};
    const char *const texts[] = {"key", run.secret,      "id",    "AKIAMADEUP0000000000",
                                 "aws", run.signing_key, "filed", run.filed};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_append_format(&pair, "%s%c", texts[i], 0);
    tell_worker((struct control_message){CONTROL_SECRETS, {SLICE(""), SLICE("600000"), buffer_slice(&pair)}});
}

static void send_policy(void) {
    struct control_number serial;
    struct policy_source source = {"/absent/p.yaml", "p.yaml", "/absent", policy_text, .has_findings = true};
    struct error error;
    tell_worker((struct control_message){CONTROL_POLICY,
                                         {control_format_number(&serial, ++run.policy_serial)},
                                         {policy_source_pack(&source, &error), dup(ROOTS)},
                                         2});
    send_secret();
}

static void send_sandbox(void) {
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    run.listener = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(run.listener.sun_path + 1, sizeof run.listener.sun_path - 1, "fuzz-%d", getpid());
    run.listener_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    assert(bind(listener, (struct sockaddr *)&run.listener, run.listener_size) == 0);
    assert(listen(listener, PEER_LIMIT) == 0);
    tell_worker((struct control_message){
        CONTROL_ADD_SANDBOX, {SLICE("box")}, {listener, socket(AF_UNIX, SOCK_DGRAM, 0)}, 2});
}

static void assert_no_secret(struct slice text) {
    assert(!fuzz_contains(text, slice_of(run.secret)) && !fuzz_contains(text, slice_of(run.basic)));
}

static bool answer_worker(void) {
    static struct buffer storage;
    struct control_message message;
    if (!control_receive(run.keeper, &storage, &message))
        return false;
    assert_no_secret(buffer_slice(&storage));
    if (message.type == CONTROL_WANT_SECRET)
        send_secret();
    else if (message.type == CONTROL_WANT_LEAF)
        tell_worker((struct control_message){CONTROL_LEAF, {message.fields[0]}});
    return true;
}

/* Clients and origins. */

static struct peer *add_peer(int socket, uint16_t port) {
    run.peers[run.peer_count] = (struct peer){socket, port};
    return &run.peers[run.peer_count++];
}

static bool receive(struct peer *peer) {
    ssize_t count =
        peer->socket < 0 ? 0 : read(peer->socket, buffer_reserve(&peer->received, READ_SIZE), READ_SIZE);
    if (count <= 0)
        return false;
    buffer_commit(&peer->received, (size_t)count);
    assert(!peer->port || lseek(run.audit, 0, SEEK_END) > 0);
    return true;
}

static void transmit(struct peer *peer, struct slice text) {
    if (!peer || !text.length)
        return;
    peer->has_sent = true;
    send(peer->socket, text.data, text.length, MSG_NOSIGNAL); /* it fails if either side has hung up */
}

static void append_compressed(struct buffer *out, struct slice text) {
    uLongf size = compressBound(text.length);
    assert(compress((Bytef *)buffer_reserve(out, size), &size, (const Bytef *)text.data, text.length) ==
           Z_OK);
    buffer_commit(out, size);
}

static void append_echo(struct buffer *out, char letter) {
    struct slice secret = slice_of(run.secret);
    if (letter == 's')
        buffer_append(out, secret);
    else if (letter == '1')
        buffer_append(out, slice_first(secret, SECRET_SIZE / 2));
    else if (letter == '2')
        buffer_append(out, slice_skip(secret, SECRET_SIZE / 2));
    else if (letter == 'z')
        append_compressed(out, secret);
    else if (letter == 'e') /* the request, with the secret as it was sent */
        buffer_append(out, slice_first(buffer_slice(&run.origin->received), READ_SIZE));
    else
        buffer_append_byte(out, letter);
}

static void append_with_echoes(struct buffer *out, struct slice text) {
    while (run.origin && text.length) {
        buffer_append(out, slice_take_until(&text, '$'));
        if (text.length) {
            append_echo(out, text.data[0]);
            text = slice_skip(text, 1);
        }
    }
}

static void send_as_origin(struct slice text) {
    AUTO_BUFFER struct buffer out = {0};
    append_with_echoes(&out, text);
    transmit(run.origin, buffer_slice(&out));
}

static void send_as_client(struct slice text) {
    transmit(run.client, text);
}

static void frame_as_origin(struct slice text) {
    AUTO_BUFFER struct buffer plain = {0};
    AUTO_BUFFER struct buffer out = {0};
    append_with_echoes(&plain, text);
    scripted_frames(buffer_slice(&plain), false, &out);
    transmit(run.origin, buffer_slice(&out));
}

static void frame_as_client(struct slice text) {
    AUTO_BUFFER struct buffer out = {0};
    scripted_frames(text, true, &out);
    send_as_client(buffer_slice(&out));
}

/* An honest server's answer, with at most as many bytes as the text says. */
static void serve_range(struct slice text) {
    AUTO_BUFFER struct buffer out = {0};
    uint64_t most = 0;
    if (!run.origin || run.origin->has_sent)
        return;
    if (!slice_to_number(text, UINT16_MAX, &most))
        most = UINT16_MAX;
    scripted_file(buffer_slice(&run.origin->received), slice_of(run.filed), most, &out);
    transmit(run.origin, buffer_slice(&out));
    descriptor_close(&run.origin->socket);
}

static void open_client(struct endpoint dialled, struct slice text) {
    if (run.peer_count == PEER_LIMIT)
        return;
    run.dialled = dialled;
    run.client = add_peer(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), 0);
    assert(syscall(SYS_connect, run.client->socket, &run.listener, run.listener_size) == 0);
    send_as_client(text);
}

static void open_to_proxy(struct slice text) {
    open_client((struct endpoint){sandbox_proxy_address, SANDBOX_PROXY_PORT}, text);
}

static void open_transparent(struct slice text) {
    open_client((struct endpoint){sandbox_web_address, PORT_WITH_SECRET}, text);
}

static void open_to_resolver(struct slice text) {
    open_client((struct endpoint){sandbox_proxy_address, DNS_PORT}, text);
}

static void finish_client(struct slice unused) {
    if (run.client)
        shutdown(run.client->socket, SHUT_WR);
}

static void close_client(struct slice unused) {
    if (run.client)
        descriptor_close(&run.client->socket);
}

static void close_origin(struct slice unused) {
    if (run.origin)
        descriptor_close(&run.origin->socket);
}

/* Goes back to an earlier connection. */
static void choose_peer(struct slice text) {
    if (!text.length || !run.peer_count)
        return;
    struct peer *peer = &run.peers[(uint8_t)text.data[0] % run.peer_count];
    *(peer->port ? &run.origin : &run.client) = peer;
}

static void reload(struct slice unused) {
    if (run.policy_serial < 3)
        send_policy();
}

static const struct {
    char letter;
    void (*play)(struct slice text);
} steps[] = {
    {'p', open_to_proxy},  {'t', open_transparent}, {'d', open_to_resolver}, {'c', send_as_client},
    {'o', send_as_origin}, {'f', finish_client},    {'q', close_client},     {'x', close_origin},
    {'w', choose_peer},    {'r', reload},           {'C', frame_as_client},  {'O', frame_as_origin},
    {'R', serve_range},
};

static void play_step(void) {
    struct slice step = slice_take_until(&run.script, '@');
    for (size_t i = 0; i < COUNT_OF(steps) && step.length; i++)
        if (steps[i].letter == step.data[0])
            steps[i].play(slice_skip(step, 1));
}

static void take_turn(void) {
    bool has_heard = answer_worker();
    for (size_t i = 0; i < run.peer_count; i++)
        has_heard |= receive(&run.peers[i]);
    if (has_heard)
        return;
    if (run.script.length)
        play_step();
    else
        shutdown(run.keeper, SHUT_WR);
}

/* What the worker finds in place of the system. */

int epoll_wait(int poller, struct epoll_event *events, int limit, int timeout) {
    int count = 0;
    while (!(count = epoll_pwait(poller, events, limit, 0, NULL)) && timeout)
        take_turn();
    return count;
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    struct endpoint target = endpoint_from_socket(address.__sockaddr__);
    assert(address_equals(&target.address, &loopback_v4));
    assert(target.port == PORT_WITH_SECRET || target.port == PORT_WITHOUT);
    if (run.peer_count == PEER_LIMIT) {
        errno = ECONNREFUSED;
        return -1;
    }
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0 && dup2(pair[0], socket) == socket);
    close(pair[0]);
    run.origin = add_peer(pair[1], target.port);
    return 0;
}

int getsockname(int socket, __SOCKADDR_ARG address, socklen_t *size) {
    union socket_address dialled;
    socklen_t room = *size;
    *size = endpoint_to_socket(&run.dialled, &dialled);
    memcpy(address.__sockaddr__, &dialled, *size < room ? *size : room);
    return 0;
}

/* One run. */

/* It follows from the input, so the fuzzer cannot learn it from a comparison and have a client send it. */
static void make_secret(struct slice input) {
    uint64_t seed = fuzz_seed(input);
    char *const secrets[] = {run.secret, run.signing_key, run.filed};
    for (size_t i = 0; i < COUNT_OF(secrets) * SECRET_SIZE; i++)
        secrets[i / SECRET_SIZE][i % SECRET_SIZE] = (char)((i % 2 ? 'g' : 'G') + fuzz_below(&seed, 20));
    AUTO_FREE char *login = memory_format("u:%s", run.secret);
    EVP_EncodeBlock((unsigned char *)run.basic, (const unsigned char *)login, (int)strlen(login));
}

/* Between runs too, so that nothing else takes their numbers. */
static void reserve_descriptors(void) {
    int empty = descriptor_holding(SLICE(""));
    for (int descriptor = CONTROL_INHERITED_DESCRIPTOR; descriptor <= CHANNEL; descriptor++)
        assert(dup2(empty, descriptor) == descriptor);
    if (empty > CHANNEL)
        close(empty);
}

static size_t count_descriptors(void) {
    size_t count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_WATCHED; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void *work(void *unused) {
    assert(worker_run(0, &(struct error){0}));
    return NULL;
}

/* In a new thread, since a loop's state is thread-local and is used once. */
static void run_worker(void) {
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair) == 0 &&
           dup2(pair[0], CHANNEL) == CHANNEL);
    close(pair[0]);
    run.keeper = pair[1];
    run.audit = memfd_create("audit", 0);
    tell_worker((struct control_message){CONTROL_AUDIT_FILE, .descriptors = {dup(run.audit)}, 1});
    send_policy();
    send_sandbox();
    signal(SIGPIPE, SIG_IGN);
    pthread_t thread;
    assert(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    /* The worker ignores these. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    close(run.keeper);
}

static void trace(const struct peer *peer, struct slice plain) {
    AUTO_BUFFER struct buffer text = {0};
    json_write_bytes(&(struct json_writer){&text}, plain);
    fprintf(stderr, "%s received %s\n", peer->port ? "an origin" : "a client", buffer_string(&text));
}

/* An origin that takes a secret's first byte for the length of a WebSocket frame has not sent it whole. */
static void excuse_frame_lengths(struct buffer *plain) {
    bool is_websocket = fuzz_contains(buffer_slice(plain), SLICE("HTTP/1.1 101 "));
    for (size_t i = plain->start + 1; is_websocket && i < plain->end; i++)
        if (!(plain->memory[i - 1] & WEBSOCKET_RESERVED_BITS) &&
            (plain->memory[i] == run.secret[0] || plain->memory[i] == run.basic[0]))
            plain->memory[i] = '#';
}

static void check_peer(struct peer *peer) {
    while (receive(peer))
        continue;
    AUTO_BUFFER struct buffer plain = {0};
    received_decode(buffer_slice(&peer->received), &plain);
    if (getenv("FUZZ_TRACE"))
        trace(peer, buffer_slice(&plain));
    excuse_frame_lengths(&plain);
    struct slice rest = buffer_slice(&plain);
    struct slice filed = slice_of(run.filed);
    assert(!fuzz_contains(rest, slice_of(run.signing_key)) &&
           !fuzz_contains(rest, slice_first(filed, PIECE_SIZE)) &&
           !fuzz_contains(rest, slice_skip(filed, SECRET_SIZE - PIECE_SIZE)));
    if (peer->port != PORT_WITH_SECRET) {
        assert_no_secret(rest);
        return;
    }
    slice_take_until(&rest, ' ');
    struct slice target = slice_take_until(&rest, ' ');
    struct slice path = slice_take_until(&target, '?');
    assert(!slice_equals_any_case(slice_take_word(&path, "/"), SLICE("denied")));
}

static void check_audit(void) {
    AUTO_BUFFER struct buffer log = {0};
    assert(descriptor_read_whole(run.audit, &log));
    assert_no_secret(buffer_slice(&log));
    for (struct slice rest = buffer_slice(&log); rest.length;) {
        AUTO_JSON json_t *line =
            json_read(slice_take_until(&rest, '\n'), JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES);
        assert(json_is_object(line));
    }
}

void fuzz(struct slice input) {
    run = (struct run){.script = input};
    make_secret(input);
    reserve_descriptors();
    size_t descriptor_count = count_descriptors();
    run_worker();
    reserve_descriptors();
    for (struct peer *peer = run.peers; peer < run.peers + run.peer_count; peer++) {
        check_peer(peer);
        descriptor_close(&peer->socket);
        buffer_free(&peer->received);
    }
    check_audit();
    close(run.audit);
    assert(count_descriptors() == descriptor_count);
}
