#include "proxy/keeper/rates.h"

#include "proxy/common/worker_protocol.h"
#include "proxy/keeper/identity.h"
#include "proxy/keeper/ledger/requests.h"
#include "proxy/keeper/session.h"

static struct account rule_account(struct keeper *keeper, struct slice tenant, const struct quota *quota) {
    const struct session *session = session_find(keeper, tenant);
    return (struct account){.name = identity_of_rule(tenant, session, quota),
                            .quota = quota,
                            .is_durable = !session || session->is_network};
}

/* Returns how many accounts the request is counted in. The worker parses hostile traffic, so the result is 0
 * if it names an unknown tenant, or a rate that the policy does not have. */
static size_t find_accounts(struct keeper *keeper, const struct control_message *question,
                            struct account accounts[LEDGER_ACCOUNT_LIMIT]) {
    size_t count = 0;
    if (!keeper_knows_tenant(keeper, question->fields[1]))
        return 0;
    if (question->fields[2].length) {
        const struct quota *quota = identity_find_quota(&keeper->config, question->fields[2]);
        if (!quota || !quota->count)
            return 0;
        accounts[count++] = rule_account(keeper, question->fields[1], quota);
    }
    for (struct slice names = question->fields[3]; names.length;) {
        const struct secret *secret = policy_secret(keeper->policy, slice_take_until(&names, ' '));
        if (!secret || !secret->quota.count || count == LEDGER_ACCOUNT_LIMIT)
            return 0;
        accounts[count++] = (struct account){
            .name = identity_of_secret(&keeper->config, secret), .quota = &secret->quota, .is_durable = true};
    }
    return count;
}

static bool take(const struct policy *policy, const struct account *accounts, size_t count, uint64_t wanted,
                 struct allowance *allowance) {
    static bool is_failing;
    bool was_failing = is_failing;
    struct error error;
    is_failing = !ledger_take(policy->state, accounts, count, wanted, allowance, &error);
    if (is_failing && !was_failing)
        log_line("requests under a `rate` are refused, since they cannot be counted: %s", error.text);
    return !is_failing;
}

void rates_answer(struct keeper *keeper, const struct control_message *question, struct channel *loop) {
    struct slice numbers = question->fields[0];
    uint64_t serial = 0;
    uint64_t wanted = 0;
    if (!slice_to_number(slice_take_until(&numbers, ' '), UINT64_MAX, &serial) ||
        !slice_to_number(numbers, UINT64_MAX, &wanted) || serial != keeper->config_serial)
        return; /* the worker asks again once it has the new policy */
    struct account accounts[LEDGER_ACCOUNT_LIMIT];
    size_t count = find_accounts(keeper, question, accounts);
    struct allowance allowance;
    struct control_number requests;
    struct control_number wait;
    struct control_message answer = {CONTROL_RATE};
    if (count && wanted <= RATE_BATCH_LIMIT && take(keeper->policy, accounts, count, wanted, &allowance)) {
        answer.fields[0] = control_format_number(&requests, allowance.requests);
        answer.fields[1] = control_format_number(&wait, allowance.wait_ms);
    }
    channel_send(loop, &answer);
}
