#include "proxy/keeper/budgets.h"

#include "base/system.h"
#include "proxy/keeper/identity.h"
#include "proxy/keeper/ledger/retention.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    FORGETTING_INTERVAL_MS = 60 * MINUTES
};

static struct budget_account *account_named(struct keeper *keeper, struct digest name) {
    struct budget_account *account = table_get(&keeper->spending.by_name, NULL, SLICE_OF_STRUCT(name));
    if (!account) {
        account = memory_new(sizeof *account);
        account->name = name;
        table_put(&keeper->spending.by_name, NULL, SLICE_OF_STRUCT(name), account);
        list_append(&keeper->spending.accounts, &account->link);
    }
    return account;
}

static struct call_budget *add(struct keeper *keeper, struct call_budgets *budgets, struct digest name,
                               struct spending_limit limit, bool is_durable) {
    struct call_budget *budget = &budgets->items[budgets->count++];
    *budget = (struct call_budget){.account = account_named(keeper, name), .limit = limit};
    budget->account->users++;
    budget->account->is_durable = is_durable;
    for (const struct call_budget *earlier = budgets->items; earlier < budget; earlier++)
        budget->is_repeat |= earlier->account == budget->account;
    return budget;
}

bool budgets_find(struct keeper *keeper, const struct model_call *call, struct slice secrets,
                  struct call_budgets *budgets) {
    struct slice tenant = slice_of(call->tenant);
    const struct session *session = session_find(keeper, tenant);
    const struct quota *quota =
        call->rule.hex[0] ? identity_find_quota(&keeper->config, slice_of(call->rule.hex)) : NULL;
    budgets->count = 0;
    if (!keeper_knows_tenant(keeper, tenant) || (call->rule.hex[0] && !quota))
        return false;

    struct spending_limit own = {session ? session_spending_limit(session) : (struct spend){0}};
    if (spend_is_any(own.most))
        strcpy(add(keeper, budgets, identity_of_sandbox(session), own, false)->owner, "the sandbox");
    if (quota)
        strcpy(add(keeper, budgets, identity_of_rule(tenant, session, quota), quota->budget,
                   !session || session->is_network)
                   ->owner,
               "the rule");
    for (size_t i = 0; session && session->label.is_container && i < budgets->count; i++)
        memcpy(budgets->items[i].account->container, session->sandbox, sizeof session->sandbox);
    for (struct slice name; (name = slice_take_word(&secrets, " ")).length;) {
        const struct secret *secret = policy_secret(keeper->policy, name);
        if (!secret || budgets->count == BUDGET_COUNT_LIMIT)
            return false;
        if (!spend_is_any(secret->quota.budget.most))
            continue;
        struct call_budget *budget =
            add(keeper, budgets, identity_of_secret(&keeper->config, secret), secret->quota.budget, true);
        snprintf(budget->owner, sizeof budget->owner, "the secret '%.64s'", secret->name);
    }
    return true;
}

void budgets_release(struct call_budgets *budgets) {
    while (budgets->count)
        budgets->items[--budgets->count].account->users--;
}

static uint64_t remainder_of(uint64_t limit, uint64_t used) {
    return limit ? spend_difference(limit, used) : SPEND_MOST;
}

static bool open_account(const struct ledger *ledger, struct budget_account *account, struct error *error) {
    return (!account->container[0] || retention_note(ledger, account->container, &account->name, error)) &&
           (account->purse = purse_open(ledger, account->name, error));
}

bool budgets_read(const struct ledger *ledger, struct call_budgets *budgets, struct spend *left,
                  struct error *error) {
    *left = (struct spend){SPEND_MOST, SPEND_MOST};
    for (struct call_budget *budget = budgets->items; budget < budgets->items + budgets->count; budget++) {
        struct budget_account *account = budget->account;
        struct spend most = budget->limit.most;
        struct balance used;
        if ((!account->purse && !open_account(ledger, account, error)) ||
            !purse_read(account->purse, budget->limit.period, ledger_now(), &used, error))
            return false;
        budget->left = (struct spend){remainder_of(most.tokens, used.spent.tokens),
                                      remainder_of(most.usd, used.spent.usd)};
        budget->free = (struct spend){remainder_of(most.tokens, used.spent.tokens + used.reserved.tokens),
                                      remainder_of(most.usd, used.spent.usd + used.reserved.usd)};
        *left = (struct spend){MIN(left->tokens, budget->left.tokens), MIN(left->usd, budget->left.usd)};
    }
    return true;
}

struct spend budgets_share_out(struct call_budgets *budgets, struct spend amount) {
    struct spend taken = {0};
    for (struct call_budget *budget = budgets->items; budget < budgets->items + budgets->count; budget++) {
        budget->share =
            (struct spend){MIN(amount.tokens, budget->left.tokens), MIN(amount.usd, budget->left.usd)};
        taken.tokens = MAX(taken.tokens, budget->limit.most.tokens ? budget->share.tokens : 0);
        taken.usd = MAX(taken.usd, budget->limit.most.usd ? budget->share.usd : 0);
    }
    return (struct spend){taken.tokens ? taken.tokens : amount.tokens, taken.usd ? taken.usd : amount.usd};
}

bool budgets_reserve(struct call_budgets *budgets, struct error *error) {
    bool is_written = true;
    for (struct call_budget *budget = budgets->items; budget < budgets->items + budgets->count; budget++) {
        is_written = is_written && (budget->is_repeat || purse_reserve(budget->account->purse, budget->share,
                                                                       ledger_now(), error));
        budget->is_settled = budget->is_repeat || !is_written;
    }
    return is_written;
}

bool budgets_settle(struct call_budgets *budgets, struct spend cost, bool keeps_share, struct error *error) {
    bool is_written = true;
    for (struct call_budget *budget = budgets->items; budget < budgets->items + budgets->count; budget++) {
        struct spend least = keeps_share ? budget->share : (struct spend){0};
        struct spend charged = {MAX(cost.tokens, least.tokens), MAX(cost.usd, least.usd)};
        budget->is_settled = budget->is_settled || purse_settle(budget->account->purse, budget->share,
                                                                charged, ledger_now(), error);
        is_written &= budget->is_settled;
    }
    return is_written;
}

void budgets_explain(const struct call_budgets *budgets, struct spend amount, struct buffer *out) {
    for (const struct call_budget *budget = budgets->items; budget < budgets->items + budgets->count;
         budget++) {
        if (spend_fits(amount, budget->left))
            continue;
        bool is_money = amount.usd > budget->left.usd;
        struct units_text (*format)(uint64_t) = is_money ? usd_format : tokens_format;
        uint64_t period = budget->limit.period;
        buffer_append_format(out, "%s is limited to %s%s%s: %s left, and this call could take %s",
                             budget->owner,
                             format(is_money ? budget->limit.most.usd : budget->limit.most.tokens).text,
                             is_money ? "" : " tokens", period_format(period).text,
                             format(is_money ? budget->left.usd : budget->left.tokens).text,
                             format(is_money ? amount.usd : amount.tokens).text);
        if (period)
            buffer_append_format(out, "; it starts afresh in %s",
                                 units_format_age(period_seconds_left(period, ledger_now())).text);
        return;
    }
}

void budgets_end_sandbox(const struct session *session) {
    const struct policy *policy = session->keeper->policy;
    const struct profile *profile = policy_profile(policy, slice_of(session->profile));
    AUTO_LEDGER struct ledger ledger;
    if (!ledger_open(&ledger, policy->state, &(struct error){""}) || !profile)
        return; /* they are only left behind */
    purse_delete_account(&ledger, identity_of_sandbox(session));
    vector_each (rule, &profile->allow)
        if (rule_has_own_budget(*rule))
            purse_delete_account(&ledger,
                                 identity_of_rule(slice_of(session->sandbox), session, (*rule)->quota));
}

void budgets_forget_containers(struct keeper *keeper) {
    if (keeper->is_private || clock_now() < keeper->spending.next_forgetting)
        return;
    keeper->spending.next_forgetting = clock_now() + FORGETTING_INTERVAL_MS;
    if (!retention_is_in_use(keeper->policy->state))
        return;
    AUTO_LEDGER struct ledger ledger;
    if (!ledger_open(&ledger, keeper->policy->state, &(struct error){""}))
        return; /* they are only left behind */
    list_each (link, &keeper->sessions)
        session_renew_retention(session_of(link));
    retention_delete_expired(&ledger);
}

void budgets_tidy(struct keeper *keeper) {
    /* By then, the holders of all containers that ran through a restart of the proxy are back. */
    if (time(NULL) - keeper->started > FORGETTING_INTERVAL_MS / SECONDS)
        budgets_forget_containers(keeper);
    list_each (link, &keeper->spending.accounts) {
        struct budget_account *account = CONTAINER_OF(link, struct budget_account, link);
        if (account->purse && account->is_durable)
            purse_sync(account->purse);
        if (account->users)
            continue;
        if (account->purse)
            purse_close(account->purse);
        table_remove(&keeper->spending.by_name, NULL, SLICE_OF_STRUCT(account->name));
        list_remove(link);
        free(account);
    }
    if (!list_first(&keeper->spending.accounts))
        table_free(&keeper->spending.by_name);
}
