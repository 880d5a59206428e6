/* The ledger's record of what was used. Each tenant has a file in `usage/`, with a row for each day, secret
 * and model. */
#pragma once

#include "base/json_writer.h"
#include "proxy/common/model_call.h"
#include "proxy/keeper/ledger/folder.h"

enum {
    USAGE_NAME_SIZE = 72
};

struct usage {
    uint64_t calls;
    uint64_t uncounted_calls;
    uint64_t reserved_calls; /* those of them under a budget, each with its whole reservation */
    uint64_t capped_calls;   /* their output reached a cap that we added or lowered */
    uint64_t unpriced_calls;
    uint64_t input;
    uint64_t cached;
    uint64_t cache_write;
    uint64_t output;
    uint64_t usd;
};

/* Each text is filled up with NULs. */
struct usage_key {
    uint64_t day; /* since 1970, in UTC */
    char tenant[USAGE_NAME_SIZE];
    char name[USAGE_NAME_SIZE];
    char secret[USAGE_NAME_SIZE];
    char model[MODEL_NAME_LIMIT + 8];
};

struct usage_row {
    struct usage_key key;
    struct usage usage;
};
typedef VECTOR(struct usage_row) usage_vector;

/* Puts `new` in the row in place of `old`, which was added before or is zeroed. A tenant with too many rows
 * for one day gets a model named "(other)" in the key. */
bool usage_replace(const struct ledger *ledger, struct usage_key *key, const struct usage *old,
                   const struct usage *new, struct error *error);

struct digest_text usage_file_name(const char *tenant);
void usage_delete_file(const struct ledger *ledger, const char *name);

/* Appends the rows of one tenant or, if that is NULL, of all. It takes no lock. After an error, `rows` has
 * those of the other files. */
bool usage_read(struct arena *arena, const char *state, const char *tenant, usage_vector *rows,
                struct error *error);

/* Whether its zeros only mean that nothing was counted. */
static inline bool usage_is_unknown(const struct usage *usage) {
    return usage->uncounted_calls == usage->calls && !usage->input && !usage->output;
}

void usage_add(struct usage *sum, const struct usage *usage);
void usage_write_members(struct json_writer *json, const struct usage *usage);
