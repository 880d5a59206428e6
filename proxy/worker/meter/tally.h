/* What a model's reply says of its own usage. */
#pragma once

#include "proxy/worker/meter/endpoints.h"
#include "proxy/worker/meter/places.h"
#include "proxy/worker/meter/tiers.h"

enum {
    CALL_ID_SIZE = 100
};

/* Each holds the last number that the reply gave for it. */
enum count {
    COUNT_INPUT,
    COUNT_OUTPUT,
    COUNT_ADDED_CACHED, /* an "added" count is not part of the input or output above */
    COUNT_ADDED_CACHE_WRITE,
    COUNT_ADDED_INPUT,
    COUNT_ADDED_OUTPUT,
    COUNT_CACHED,
    COUNT_CACHE_WRITE,
    COUNT_CACHE_WRITE_1H,
    COUNT_TOTAL,
    COUNT_SEARCHES,
    COUNT_KINDS,
};

struct tally {
    uint64_t counts[COUNT_KINDS];
    uint64_t iterations[COUNT_ADDED_CACHE_WRITE + 1]; /* the sums of Anthropic's */
    uint64_t cache_detail; /* the tokens of the item that is being read in Bedrock's list */
    bool has_counts;
    bool has_cache_split; /* it tells how much was cached for long */
    bool is_cache_long;   /* all of it was, or all of that item */
    bool is_whole;        /* the body has ended, and is of a kind that needs no last event */
    bool has_begun;       /* these three tell of events that have been seen */
    bool is_last_event;
    bool has_error;
    bool has_ended; /* the last event has come whole */
    bool has_usage; /* these two are for the caller to clear at each event */
    bool has_choice;
    struct tiers tiers;
    char model[MODEL_NAME_LIMIT + 1];
    char id[CALL_ID_SIZE];
    char stream[CALL_ID_SIZE];
};

extern const struct place_table tally_places[API_COUNT];
extern const struct place_table tally_chunk_places; /* the base64 in an event of Bedrock's InvokeModel */

bool tally_is_long_lifetime(const struct found *ttl);
void tally_take(struct tally *tally, const struct found *found);
void tally_take_fields(struct tally *tally, const struct fields *fields); /* of the reply's head */
/* `may_cache_long` is what the request said, for a reply that does not tell. */
struct call_ending tally_ending(const struct tally *tally, bool may_cache_long);
