#include "proxy/keeper/secrets/vault/session.h"

#include "base/json_writer.h"
#include "base/system.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/vault/lockout.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RETRY_MS = 5 * SECONDS
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t due = UINT64_MAX;
static struct {
    char *identity; /* identifies the `vault` settings that the token belongs to */
    struct buffer token;
    bool is_from_login;
    bool is_renewable;
    uint64_t serial;
    uint64_t first_ttl_ms;
    uint64_t ends_at;
} session = {.token.is_secret = true};

static void forget(void) {
    buffer_free(&session.token);
    due = UINT64_MAX;
}

static void set_ttl(const json_t *seconds, const json_t *is_renewable) {
    uint64_t ttl_ms = (uint64_t)json_integer_value(seconds) * SECONDS;
    session.first_ttl_ms = session.first_ttl_ms ? session.first_ttl_ms : ttl_ms;
    /* A renewal that gives less time than the first has reached the token's maximum lifetime. */
    session.is_renewable = json_is_true(is_renewable) && ttl_ms >= session.first_ttl_ms;
    session.ends_at = ttl_ms ? clock_now() + ttl_ms : UINT64_MAX;
    due =
        ttl_ms && (session.is_renewable || session.is_from_login) ? clock_now() + ttl_ms * 2 / 3 : UINT64_MAX;
}

static void adopt(struct slice token, bool is_from_login) {
    forget();
    buffer_append(&session.token, token);
    session.serial++;
    session.is_from_login = is_from_login;
    session.first_ttl_ms = 0;
    set_ttl(NULL, NULL);
}

static bool read_cleaned(const char *path, struct buffer *content, struct slice *value, struct error *error) {
    if (!secret_file_read(path, content, error))
        return false;
    *value = buffer_slice(content);
    return secret_clean(value, true, error) || fail_within(error, "%s", path);
}

/* The proof (a secret id or a JWT) is read for each login, since Kubernetes and Vault agents replace its
 * file. */
static bool log_in(const struct policy *policy, struct vault_client *client, struct vault_reply *reply,
                   struct error *error) {
    const struct vault_login *login = &policy->vault.login;
    bool is_approle = login->method == LOGIN_APPROLE;
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    __attribute__((cleanup(lockout_leave))) struct lockout lockout = {.file = -1};
    struct slice proof = SLICE("");
    reply->status = 400; /* so that a failure before Vault is asked is not taken for an outage */
    if ((login->proof_file && !read_cleaned(login->proof_file, &content, &proof, error)) ||
        (is_approle && !lockout_enter(&lockout, policy, proof, error)))
        return false;
    AUTO_BUFFER struct buffer body = {.is_secret = true};
    struct json_writer json = {&body};
    json_begin_object(&json);
    json_write_string(json_write_key(&json, is_approle ? SLICE("role_id") : SLICE("role")), login->role);
    json_write_text(json_write_key(&json, is_approle ? SLICE("secret_id") : SLICE("jwt")), proof);
    json_end_object(&json);
    AUTO_FREE char *path = memory_format("auth/%s/login", login->mount);
    if (!vault_call(client, SLICE(""), path, buffer_slice(&body), reply, error))
        return false;
    struct slice token = json_text(json_find(reply->body, "auth", "client_token", NULL));
    if (is_approle && !vault_is_out(reply))
        lockout_record(&lockout, reply->status != 200);
    if (reply->status == 403)
        return fail(error, "permission denied (403): the role or its proof is wrong, or it is locked out");
    if (reply->status != 200)
        return vault_explain(reply, error);
    if (!secret_clean(&token, true, error))
        return fail_within(error, "the token in the reply");
    adopt(token, true);
    set_ttl(json_find(reply->body, "auth", "lease_duration", NULL),
            json_find(reply->body, "auth", "renewable", NULL));
    return true;
}

static bool renew(struct vault_client *client, struct vault_reply *reply, struct error *error) {
    if (!vault_call(client, buffer_slice(&session.token), "auth/token/renew-self", SLICE("{}"), reply,
                    error) ||
        reply->status != 200)
        return false;
    set_ttl(json_find(reply->body, "auth", "lease_duration", NULL),
            json_find(reply->body, "auth", "renewable", NULL));
    return true;
}

static bool read_given_token(const struct vault_settings *settings, struct vault_client *client,
                             struct vault_reply *reply, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    const char *file = vault_token_file(settings, &arena);
    struct slice token = slice_of(vault_setting(NULL, "TOKEN"));
    reply->status = 400;
    if (file && (settings->token_file || access(file, F_OK) == 0)) {
        if (!read_cleaned(file, &content, &token, error))
            return false;
    } else if (!token.length) {
        forget(); /* a Vault agent may add its own token to our requests */
        return vault_setting(NULL, "AGENT_ADDR") ||
               fail(error, "there is no token: set a login or token_file under `vault`, or VAULT_TOKEN, or "
                           "run `vault login`");
    } else if (!secret_clean(&token, true, error)) {
        return fail_within(error, "VAULT_TOKEN");
    }
    if (slice_equals(token, buffer_slice(&session.token)))
        return true;
    if (!vault_call(client, token, "auth/token/lookup-self", SLICE(""), reply, error))
        return false;
    if (vault_is_out(reply))
        return vault_explain(reply, error);
    adopt(token, false); /* even if the lookup was refused, since the token's policy need not allow it */
    set_ttl(json_find(reply->body, "data", "ttl", NULL), json_find(reply->body, "data", "renewable", NULL));
    return true;
}

static bool bring_up_to_date(const struct policy *policy, struct vault_client *client,
                             struct vault_reply *reply, struct error *error) {
    if (!session.identity || strcmp(session.identity, policy->vault.identity) != 0) {
        forget();
        free(session.identity);
        session.identity = memory_format("%s", policy->vault.identity);
    }
    bool logs_in = policy->vault.login.method != LOGIN_NONE;
    if (!logs_in && !read_given_token(&policy->vault, client, reply, error))
        return false;
    if (logs_in && !buffer_length(&session.token))
        return log_in(policy, client, reply, error) ||
               fail_within(error, "cannot log in by %s", policy->vault.login.mount);
    if (clock_now() < due || (session.is_renewable && renew(client, reply, error)))
        return true;

    bool is_out = session.is_renewable && vault_is_out(reply);
    if (logs_in && !is_out && log_in(policy, client, reply, error))
        return true;
    bool is_valid = clock_now() < session.ends_at;
    due = is_valid && (is_out || logs_in) ? clock_now() + RETRY_MS : UINT64_MAX;
    if (is_valid || !logs_in)
        return true;
    forget();
    return fail_within(error, "the token has expired");
}

static bool take_token(const struct policy *policy, struct vault_client *client, struct vault_token *token,
                       struct error *error) {
    struct vault_reply reply = {0};
    bool is_had = bring_up_to_date(policy, client, &reply, error);
    buffer_free(&token->text);
    *token = (struct vault_token){.text = {.is_secret = true},
                                  .serial = session.serial,
                                  .ends_at = buffer_length(&session.token) ? session.ends_at : UINT64_MAX,
                                  .is_outage = !is_had && vault_is_out(&reply)};
    buffer_append(&token->text, buffer_slice(&session.token));
    return is_had;
}

bool vault_session_token(const struct policy *policy, struct vault_client *client, struct vault_token *token,
                         struct error *error) {
    pthread_mutex_lock(&lock);
    bool is_had = take_token(policy, client, token, error);
    pthread_mutex_unlock(&lock);
    return is_had;
}

bool vault_session_recover(const struct policy *policy, struct vault_client *client,
                           struct vault_token *token) {
    /* Without a pause, a role whose tokens may not look themselves up would log in again at every 403. */
    static uint64_t not_before;
    struct vault_reply reply;
    struct error ignored; /* the first refusal is the one to report */
    uint64_t serial = token->serial;
    pthread_mutex_lock(&lock);
    if (session.is_from_login && session.serial == serial && clock_now() >= not_before &&
        vault_call(client, buffer_slice(&token->text), "auth/token/lookup-self", SLICE(""), &reply,
                   &ignored) &&
        reply.status == 403) {
        not_before = clock_now() + 1 * MINUTES;
        forget();
    }
    bool is_new = take_token(policy, client, token, &ignored) && token->serial != serial;
    pthread_mutex_unlock(&lock);
    return is_new;
}

uint64_t vault_session_due(void) {
    return due;
}

void vault_session_maintain(const struct policy *policy) {
    struct error error;
    struct vault_token token = {0};
    AUTO_VAULT struct vault_client *client = vault_client_new(&policy->vault, &error);
    if (!client || !vault_session_token(policy, client, &token, &error)) {
        log_line("cannot keep the Vault token alive: %s", error.text);
        due = UINT64_MAX; /* the next fetch tries again */
    }
    buffer_free(&token.text);
}

void vault_session_end(const struct policy *policy) {
    struct error ignored; /* a token that cannot be revoked expires by itself */
    pthread_mutex_lock(&lock);
    bool is_ours = session.is_from_login && buffer_length(&session.token) &&
                   strcmp(session.identity, policy->vault.identity) == 0;
    AUTO_VAULT struct vault_client *client = is_ours ? vault_client_new(&policy->vault, &ignored) : NULL;
    if (client)
        vault_call(client, buffer_slice(&session.token), "auth/token/revoke-self", SLICE("{}"),
                   &(struct vault_reply){0}, &ignored);
    forget();
    pthread_mutex_unlock(&lock);
}
