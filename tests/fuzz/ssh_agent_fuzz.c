/* Of all that one connection sends to the ssh-agent filter, only two things are signed: a hash for git with
 * the signing key, and a login for the session that the known host has signed. Messages have their length in
 * front. No fuzzer can guess a signature, so three types that the protocol lacks stand for a binding with a
 * true one. */
#include "ssh/agent.h"
#include "ssh/judge.h"
#include "ssh/wire.h"
#include "tests/fuzz/fuzz.h"

#include <openssl/evp.h>

#define SESSION "0123456789abcdef0123456789abcdef"

enum {
    BY_HOST = 0xfd,
    BY_STRANGER,
    BY_STRANGERS_CERTIFICATE, /* the rest of the message is the rest of that */
};

struct server {
    EVP_PKEY *pair;
    struct buffer key;
    struct buffer signature; /* of SESSION */
    unsigned char point[32];
};

static void make_server(struct server *server, unsigned char seed) {
    unsigned char signature[64];
    server->pair = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (unsigned char[32]){seed}, 32);
    EVP_PKEY_get_raw_public_key(server->pair, server->point, &(size_t){sizeof server->point});
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_DigestSignInit(context, NULL, NULL, NULL, server->pair);
    EVP_DigestSign(context, signature, &(size_t){sizeof signature}, (const unsigned char *)SESSION,
                   strlen(SESSION));
    EVP_MD_CTX_free(context);
    ssh_append_string(&server->key, SLICE("ssh-ed25519"));
    ssh_append_string(&server->key, SLICE_OF_STRUCT(server->point));
    ssh_append_string(&server->signature, SLICE("ssh-ed25519"));
    ssh_append_string(&server->signature, SLICE_OF_STRUCT(signature));
}

static void write_binding(const struct server *server, uint64_t type, struct slice rest, struct buffer *out) {
    AUTO_BUFFER struct buffer certificate = {0};
    ssh_append_string(&certificate, SLICE("ssh-ed25519-cert-v01@openssh.com"));
    ssh_append_string(&certificate, SLICE("nonce"));
    ssh_append_string(&certificate, SLICE_OF_STRUCT(server->point));
    buffer_append(&certificate, rest);
    buffer_append_byte(out, AGENT_EXTENSION);
    ssh_append_string(out, SLICE("session-bind@openssh.com"));
    ssh_append_string(out, buffer_slice(type == BY_STRANGERS_CERTIFICATE ? &certificate : &server->key));
    ssh_append_string(out, SLICE(SESSION));
    ssh_append_string(out, buffer_slice(&server->signature));
    buffer_append_byte(out, 0);
}

static void check_signed(struct slice message, const struct ssh_verdict *verdict, bool is_bound_to_host) {
    struct ssh_reader reader = {message};
    assert(ssh_take_number(&reader, 1) == AGENT_SIGN);
    struct slice key = ssh_take_string(&reader);
    struct slice data = ssh_take_string(&reader);
    if (verdict->login) {
        assert(is_bound_to_host && slice_equals(key, SLICE("user")));
        assert(
            slice_take_prefix(&data, SLICE("\0\0\0\x20" SESSION "\x32\0\0\0\3git\0\0\0\x0essh-connection")));
    } else {
        assert(slice_equals(key, SLICE("sign")));
        assert(slice_take_prefix(&data, SLICE("SSHSIG\0\0\0\3git\0\0\0\0\0\0\0\6sha")));
        assert(slice_take_prefix(&data, SLICE("256\0\0\0\x20")) ? data.length == 32 : data.length == 7 + 64);
    }
}

void fuzz(struct slice input) {
    static struct server host;
    static struct server stranger;
    static struct buffer known;
    if (!host.pair) {
        make_server(&host, 1);
        make_server(&stranger, 2);
        ssh_append_string(&known, buffer_slice(&host.key));
    }
    struct ssh_login login = {.principal = SLICE("host"),
                              .user = SLICE("git"),
                              .keys = SLICE("\0\0\0\4user"),
                              .host_keys = buffer_slice(&known),
                              .authorities = buffer_slice(&known)};
    struct ssh_permits permits = {SLICE("sign"), {&login, 1}};
    struct ssh_binding binding = {0};
    AUTO_BUFFER struct buffer hosts_binding = {0};
    write_binding(&host, BY_HOST, SLICE(""), &hosts_binding);
    for (struct ssh_reader messages = {input}; ssh_has_more(&messages);) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_BUFFER struct buffer made = {0};
        struct slice message = ssh_take_string(&messages);
        uint64_t type = ssh_take_number(&(struct ssh_reader){message}, 1);
        if (type >= BY_HOST) {
            write_binding(type == BY_HOST ? &host : &stranger, type, slice_skip(message, 1), &made);
            message = buffer_slice(&made);
        }
        AUTO_FREE char *exact = fuzz_copy(message);
        struct ssh_verdict verdict =
            ssh_judge(&arena, &permits, &binding, (struct slice){exact, message.length}, 1);
        assert(verdict.action == SSH_ANSWER ? verdict.answer.length > 0
                                            : !verdict.why == (verdict.action == SSH_SIGN));
        if (verdict.action == SSH_SIGN)
            check_signed(message, &verdict,
                         slice_equals(buffer_slice(&binding.message), buffer_slice(&hosts_binding)));
    }
    buffer_free(&binding.message);
}
