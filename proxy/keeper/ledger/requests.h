/* The ledger's counts of requests, for `rate`. Each account is a file. */
#pragma once

#include "base/error.h"
#include "conf/model/secret.h"
#include "proxy/common/digest.h"

enum {
    LEDGER_ACCOUNT_LIMIT = 1 + 2 * PART_COUNT, /* for a request's rule, credential and certificate */
};

struct account {
    struct digest name;
    const struct quota *quota;
    bool is_durable; /* its counts must survive a reboot, which a sandbox's need not */
};

struct allowance {
    uint64_t requests;
    uint64_t wait_ms; /* if `requests` is fewer than were wanted, the time until there is room */
};

/* Counts as many of the wanted requests as every account has room for. Once this has returned, a crash cannot
 * lose the count, nor can a power cut if the account is durable. */
bool ledger_take(const char *state, const struct account *accounts, size_t count, uint64_t wanted,
                 struct allowance *allowance, struct error *error);
