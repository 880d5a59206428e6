/* What has been used, kept in the `state` folder for every proxy that shares it. Only keepers open it.
 * Each account is a file in `ledger/`, and the folder's lock covers them all. */
#pragma once

#include "base/error.h"
#include "conf/model/secret.h"
#include "proxy/common/digest.h"

enum {
    LEDGER_ACCOUNT_LIMIT = 1 + 2 * PART_COUNT, /* a rule's, and those of its credential and certificate */
};

struct account {
    struct digest name;
    const struct quota *quota;
    bool is_durable; /* whoever it counts can outlast the machine's running */
};

struct allowance {
    uint64_t requests;
    uint64_t wait_ms; /* until there is room, if that is fewer than were wanted */
};

/* Counts as many of the wanted requests as every account has room for. Once this has returned, no crash or
 * power cut can lose them. */
bool ledger_take(const char *state, const struct account *accounts, size_t count, uint64_t wanted,
                 struct allowance *allowance, struct error *error);
