/* The ledger's counts of tokens and money, for budgets. Each account is a file in `budgets/`, and a purse is
 * one keeper's hold on it. All but the last two functions need the ledger to be open. */
#pragma once

#include "conf/model/spend.h"
#include "proxy/common/digest.h"
#include "proxy/keeper/ledger/folder.h"

struct balance {
    struct spend spent;    /* in the current period */
    struct spend reserved; /* by the calls that are in flight, in any proxy */
};

struct purse *purse_open(const struct ledger *ledger, struct digest account, struct error *error);

/* What a keeper that has died had reserved becomes spent here. */
bool purse_read(struct purse *purse, uint64_t period, uint64_t now, struct balance *balance,
                struct error *error);

bool purse_reserve(struct purse *purse, struct spend amount, uint64_t now, struct error *error);
/* After an error the amount stays reserved, and so counts as spent once the purse is closed. */
bool purse_settle(struct purse *purse, struct spend reserved, struct spend cost, uint64_t now,
                  struct error *error);

void purse_delete_account(const struct ledger *ledger, struct digest account);

void purse_sync(struct purse *purse); /* puts any change on the disk */
void purse_close(struct purse *purse);
