/* An engine may start a stopped container again, and never tells us that one is gone for good. So a
 * container's budgets and usage stay in the ledger until it has not run for RETENTION_DAYS. Each container
 * has a file in `containers/`, which lists its accounts, and whose time says when it last ran. */
#pragma once

#include "proxy/common/digest.h"
#include "proxy/keeper/ledger/folder.h"

enum {
    RETENTION_DAYS = 35 /* longer than any month, for a monthly budget or bill */
};

/* Notes that the container has usage and, unless that is NULL, this account. */
bool retention_note(const struct ledger *ledger, const char *id, const struct digest *account,
                    struct error *error);
/* Whether any container was ever noted. It takes no lock, and makes no folder. */
bool retention_is_in_use(const char *state);
/* These two ignore errors, which only leave files for the next time. */
void retention_renew(const char *state, const char *id);
void retention_delete_expired(const struct ledger *ledger);
