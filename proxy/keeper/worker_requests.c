#include "proxy/keeper/worker_requests.h"

#include "conf/judging/matcher.h"
#include "proxy/keeper/ca/authority.h"
#include "proxy/keeper/calls.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/rates.h"
#include "proxy/keeper/reservations.h"
#include "proxy/keeper/secret_status.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/status.h"

static bool any_profile_allows(const struct policy *policy, const struct host *host) {
    vector_each (profile, &policy->profiles)
        if (!matcher_judge_host((*profile)->matcher, host).reason)
            return true;
    return false;
}

/* The worker gets a certificate only for a host that the policy allows. */
static void send_leaf(struct keeper *keeper, struct slice name, struct channel *loop) {
    AUTO_BUFFER struct buffer certificate = {0};
    AUTO_BUFFER struct buffer key = {.is_secret = true};
    struct host host;
    struct error error;
    if (!host_parse(name, &host) && any_profile_allows(keeper->policy, &host)) {
        struct authority *authority = keeper_authority(keeper, &error);
        if (!authority || !authority_mint(authority, &host, time(NULL), &certificate, &key, &error))
            log_line("%s", error.text);
    }
    channel_send(loop, &(struct control_message){CONTROL_LEAF,
                                                 {name, buffer_slice(&certificate), buffer_slice(&key)}});
}

/* The worker gets only secrets that a credential uses. An unknown tenant gets no value of its own, since that
 * tenant would never end and so its lease would never be revoked. */
static void on_secret_message(struct keeper *keeper, const struct control_message *message) {
    const struct secret *secret = policy_secret(keeper->policy, message->fields[0]);
    char tenant[NETWORK_NAME_LIMIT + 1] = "";
    if (keeper_knows_tenant(keeper, message->fields[1]))
        slice_to_string(message->fields[1], tenant, sizeof tenant);
    if (secret && secret->is_for_worker)
        (message->type == CONTROL_WANT_SECRET ? secret_store_request : secret_store_reject)(keeper->secrets,
                                                                                            secret, tenant);
}

void worker_requests_handle(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop) {
    if (message->type == CONTROL_WANT_SECRET || message->type == CONTROL_SECRET_REJECTED)
        on_secret_message(keeper, message);
    else if (message->type == CONTROL_WANT_RATE)
        rates_answer(keeper, message, loop);
    else if (message->type == CONTROL_RESERVE)
        reservations_on_reserve(keeper, message, loop);
    else if (message->type == CONTROL_SETTLE)
        (message->fields[0].length ? reservations_on_settle : calls_record_unreserved)(keeper, message, loop);
    else if (message->type == CONTROL_LAST_REPLY)
        secret_status_on_reply(keeper, message);
    else if (message->type == CONTROL_HELD)
        questions_on_held(keeper, message, loop);
    else if (message->type == CONTROL_WITHDRAWN)
        questions_on_withdrawn(keeper, message, loop);
    else if (message->type == CONTROL_WANT_LEAF)
        send_leaf(keeper, message->fields[0], loop);
    else if (message->type == CONTROL_REFUSED || message->type == CONTROL_LEARNED)
        sessions_pass_on(keeper, message);
    else if (message->type == CONTROL_SANDBOX_LOST)
        sessions_on_lost(keeper, message->fields[0]);
    else if (message->type == CONTROL_COUNTS)
        status_on_counts(keeper, message);
}
