/* Which budgets a call to a model falls under, and what they have left. */
#pragma once

#include "proxy/common/model_call.h"
#include "proxy/keeper/keeper.h"
#include "proxy/keeper/ledger/purse.h"
#include "proxy/keeper/session.h"

enum {
    BUDGET_COUNT_LIMIT = 2 + RULE_SECRET_LIMIT /* the sandbox's, the rule's and the secrets' */
};

/* An account of the ledger that this keeper's calls use, or did a moment ago. */
struct budget_account {
    struct list link;
    struct digest name;
    struct purse *purse;                    /* NULL until it is first read */
    bool is_durable;                        /* it outlasts a sandbox, and so must survive a power cut */
    char container[NETWORK_NAME_LIMIT + 1]; /* the id of the container whose own it is, or "" */
    unsigned users;
    uint64_t blocked_pass; /* for reservations.c */
};

struct call_budgets {
    size_t count;
    struct call_budget {
        struct budget_account *account;
        struct spending_limit limit;
        char owner[96]; /* such as "the sandbox" */
        bool is_repeat; /* an earlier one has the same account, which is charged once */
        struct spend left;
        struct spend free;  /* of `left`, what no call in flight has reserved */
        struct spend share; /* what the call reserves here */
        bool is_settled;
    } items[BUDGET_COUNT_LIMIT];
};

/* False if the worker names a tenant, rule or secret that the keeper does not know. Call budgets_release()
 * either way. */
bool budgets_find(struct keeper *keeper, const struct model_call *call, struct slice secrets,
                  struct call_budgets *budgets);
void budgets_release(struct call_budgets *budgets);

/* Sets each one's `left` and `free`, and the least `left` of them all. */
bool budgets_read(const struct ledger *ledger, struct call_budgets *budgets, struct spend *left,
                  struct error *error);
/* Sets each one's `share`: the amount, or all that it has left, so that the call runs alone there. Returns as
 * much of the amount as some budget takes. */
struct spend budgets_share_out(struct call_budgets *budgets, struct spend amount);
bool budgets_reserve(struct call_budgets *budgets, struct error *error);
/* With `keeps_share`, each is charged at least its share. After an error it may be called again. */
bool budgets_settle(struct call_budgets *budgets, struct spend cost, bool keeps_share, struct error *error);

/* Says which of them has too little left for the amount. */
void budgets_explain(const struct call_budgets *budgets, struct spend amount, struct buffer *out);

/* Deletes the accounts that only this sandbox used. */
void budgets_end_sandbox(const struct session *session);
/* At most once an hour, deletes what the ledger has of containers that are long gone. */
void budgets_forget_containers(struct keeper *keeper);
/* Syncs what has changed, and closes the accounts that no call uses. */
void budgets_tidy(struct keeper *keeper);
