#include "ssh/judge.h"

#include "base/system.h"
#include "ssh/agent.h"
#include "ssh/host_proof.h"
#include "ssh/key.h"
#include "ssh/wire.h"

enum {
    USER_AUTHENTICATION = 50,
    RSA_HASH_FLAGS = 2 | 4,
    SESSION_ID_LEAST = 20,
    SESSION_ID_LIMIT = 128,
    USER_SHOWN_LIMIT = 256,
};

struct request {
    struct arena *arena;
    const struct ssh_permits *permits;
    struct ssh_binding *binding;
    uint64_t now;
    struct ssh_verdict verdict;
};

struct session {
    struct slice host_key;
    struct slice id;
    struct slice signature;
    bool is_forwarded;
};

static bool read_session(struct slice message, struct session *session) {
    struct ssh_reader reader = {message};
    ssh_take_number(&reader, 1);
    ssh_take_string(&reader); /* the extension's name */
    session->host_key = ssh_take_string(&reader);
    session->id = ssh_take_string(&reader);
    session->signature = ssh_take_string(&reader);
    session->is_forwarded = ssh_take_number(&reader, 1);
    return ssh_is_whole(&reader) && session->id.length >= SESSION_ID_LEAST &&
           session->id.length <= SESSION_ID_LIMIT;
}

/* The session's id is a hash over the key exchange, with the server's key in it (RFC 4253, 8). So a login
 * that is signed for this id is of use on no other server. ssh binds for every host, also one that it logs in
 * to by other means, so a flaw counts as a refusal only once a signature is asked for. */
static const char *bind_session(struct ssh_binding *binding, struct slice message) {
    struct session session;
    if (binding->flaw)
        return binding->flaw;
    if (!read_session(message, &session))
        return "the proof of the server is malformed";
    if (session.is_forwarded || buffer_length(&binding->message))
        return "it came through a forwarded agent";
    if (!host_proof_verify(session.host_key, session.signature, session.id))
        return "the server's signature is wrong, or is not by Ed25519, ECDSA or RSA with SHA-2";
    buffer_append(&binding->message, message);
    return NULL;
}

static struct ssh_verdict answer_with(struct arena *arena, struct slice bytes) {
    return (struct ssh_verdict){SSH_ANSWER, {arena_copy(arena, bytes.data, bytes.length), bytes.length}};
}

/* The keys' comments stay outside. */
static struct ssh_verdict list_keys(struct arena *arena, const struct ssh_permits *permits) {
    AUTO_BUFFER struct buffer offered = {0};
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_BUFFER struct buffer answer = {0};
    vector_each (login, &permits->logins)
        buffer_append(&offered, login->keys);
    if (permits->signing_key.length)
        ssh_append_string(&offered, permits->signing_key);
    uint32_t count = 0;
    for (struct ssh_reader keys = {buffer_slice(&offered)}; ssh_has_more(&keys);) {
        struct slice key = ssh_take_string(&keys);
        if (ssh_list_has(buffer_slice(&entries), key))
            continue;
        ssh_append_string(&entries, key);
        ssh_append_string(&entries, SLICE("kept outside the sandbox"));
        count++;
    }
    buffer_append_byte(&answer, AGENT_LISTED);
    ssh_append_number(&answer, count);
    buffer_append(&answer, buffer_slice(&entries));
    return answer_with(arena, buffer_slice(&answer));
}

/* The next three return why the request is refused, or NULL. This one reads OpenSSH's PROTOCOL.sshsig. */
static const char *judge_sshsig(struct request *request, struct slice key, struct ssh_reader data) {
    struct slice namespace = ssh_take_string(&data);
    struct slice reserved = ssh_take_string(&data);
    struct slice hash = ssh_take_string(&data);
    struct slice digest = ssh_take_string(&data);
    size_t size = slice_equals(hash, SLICE("sha512")) ? 64 : slice_equals(hash, SLICE("sha256")) ? 32 : 0;
    if (!ssh_is_whole(&data) || reserved.length || !size || digest.length != size)
        return "the request is malformed";
    char digits[2 * 64 + 1];
    hex_encode(digits, digest.data, size);
    request->verdict.digest =
        slice_of(arena_format(request->arena, "%.*s:%.*s", SLICE_ARGS(hash), (int)(2 * size), digits));
    if (!slice_equals(namespace, SLICE("git")))
        return "only signatures in the namespace git are made";
    request->verdict.kind = "git";
    if (!request->permits->signing_key.length)
        return "that needs --sign-commits";
    if (!slice_equals(key, request->permits->signing_key))
        return "only your git signing key is used";
    return request->binding->flaw;
}

static const char *choose_login(struct request *request, struct slice key, struct slice user,
                                struct slice host_key) {
    const char *why = "the server's key is not one that your known_hosts has for a host of --ssh";
    vector_each (login, &request->permits->logins) {
        if (!host_proof_is_known(login, host_key, request->now))
            continue;
        request->verdict.login = login;
        if (login->user.length && !slice_equals(login->user, user))
            why = "--ssh names another user";
        else if (!ssh_list_has(login->keys, key))
            why = "that key is not one of yours for this host";
        else
            return NULL;
    }
    return why;
}

/* RFC 4252, 7, and publickey-hostbound in OpenSSH's PROTOCOL. */
static const char *judge_login(struct request *request, struct slice key, struct ssh_reader data) {
    struct slice session_id = ssh_take_string(&data);
    bool is_login = ssh_take_number(&data, 1) == USER_AUTHENTICATION;
    struct slice user = ssh_take_string(&data);
    is_login &= slice_equals(ssh_take_string(&data), SLICE("ssh-connection"));
    struct slice method = ssh_take_string(&data);
    bool is_host_bound = slice_equals(method, SLICE("publickey-hostbound-v00@openssh.com"));
    is_login &= is_host_bound || slice_equals(method, SLICE("publickey"));
    is_login &= ssh_take_number(&data, 1) == 1;
    ssh_take_string(&data); /* the algorithm */
    is_login &= slice_equals(ssh_take_string(&data), key);
    struct slice host_key = is_host_bound ? ssh_take_string(&data) : SLICE("");
    if (!is_login || !ssh_is_whole(&data))
        return "only git's signatures and logins are made";

    struct session session;
    bool is_bound = read_session(buffer_slice(&request->binding->message), &session);
    request->verdict.kind = "login";
    request->verdict.user = slice_first(user, USER_SHOWN_LIMIT);
    if (is_bound)
        request->verdict.host_key = slice_of(ssh_key_fingerprint(request->arena, session.host_key));
    if (!request->permits->logins.count)
        return "that needs --ssh HOST";
    if (request->binding->flaw)
        return request->binding->flaw;
    if (!is_bound)
        return "the client did not prove which server it is for, as OpenSSH does from 8.9 on";
    if (!slice_equals(session_id, session.id) || (is_host_bound && !slice_equals(host_key, session.host_key)))
        return "it is for another session than the one that was proved";
    return choose_login(request, key, user, session.host_key);
}

static const char *judge_signing(struct request *request, struct ssh_reader reader) {
    struct slice key = ssh_take_string(&reader);
    struct ssh_reader data = {ssh_take_string(&reader)};
    uint64_t flags = ssh_take_number(&reader, 4);
    if (!ssh_is_whole(&reader) || (flags & ~(uint64_t)RSA_HASH_FLAGS))
        return "the request is malformed";
    request->verdict.key = slice_of(ssh_key_fingerprint(request->arena, key));
    return slice_take_prefix(&data.rest, SLICE("SSHSIG")) ? judge_sshsig(request, key, data)
                                                          : judge_login(request, key, data);
}

struct ssh_verdict ssh_judge(struct arena *arena, const struct ssh_permits *permits,
                             struct ssh_binding *binding, struct slice message, uint64_t now) {
    struct request request = {arena, permits, binding, now, {.kind = "other"}};
    struct ssh_reader reader = {message};
    uint64_t type = ssh_take_number(&reader, 1);
    if (type == AGENT_LIST)
        return list_keys(arena, permits);
    if (type == AGENT_EXTENSION &&
        slice_equals(ssh_take_string(&reader), SLICE("session-bind@openssh.com"))) {
        binding->flaw = bind_session(binding, message);
        return answer_with(arena, (struct slice){&(char){binding->flaw ? AGENT_FAILURE : AGENT_SUCCESS}, 1});
    }
    request.verdict.why = type == AGENT_SIGN
                              ? judge_signing(&request, reader)
                              : "a sandbox cannot add, remove or lock keys, or use the agent's extensions";
    request.verdict.action = request.verdict.why ? SSH_REFUSE : SSH_SIGN;
    return request.verdict;
}
