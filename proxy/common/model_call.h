/* What the worker and the keeper tell each other of a call to a model. The structs pass as bytes, and the
 * keeper trusts none of them. */
#pragma once

#include "conf/model/policy.h"
#include "conf/model/price.h"
#include "conf/model/reason.h"
#include "proxy/common/digest.h"

enum {
    MODEL_NAME_LIMIT = 128,
    TIERS_SIZE = 3 * TIER_NAME_SIZE,
};

/* In both messages, the names of the rule's secrets follow in the last field, the credential's first. */
struct model_call {
    char tenant[NETWORK_NAME_LIMIT + 1];
    char request[sizeof "0123456789abcdef"]; /* its id in the audit log, once it has one */
    char model[MODEL_NAME_LIMIT + 1];
    char tiers[TIERS_SIZE];  /* the words that change its price, with spaces between them */
    struct digest_text rule; /* quota_name() if the rule has a budget, else "" */
};

enum call_trait {
    CALL_HAS_DOCUMENT = 1 << 0,    /* its size says nothing of its tokens, so it may fill the context */
    CALL_HAS_REFERENCE = 1 << 1,   /* to input that the server has stored, or will fetch */
    CALL_HAS_SERVER_TOOL = 1 << 2, /* which may add input, and has a fee for each search */
    CALL_MAY_CACHE_LONG = 1 << 3,
    CALL_TAKES_NO_CAP = 1 << 4,
};

/* The most that a call can use, as far as its request tells. */
struct call_bounds {
    uint64_t input; /* without the images */
    uint64_t images;
    uint64_t copies;       /* of the output; 0 if there is none */
    uint64_t cap;          /* on each copy; 0 if the request sets none */
    uint64_t usual_cap;    /* to set for a model whose largest output is not known */
    uint64_t least_cap;    /* the API refuses a lower one */
    uint64_t extra_output; /* in each copy, beside the cap */
    uint64_t traits;
};

struct reservation_answer {
    uint64_t reason; /* an enum reason */
    uint64_t cap;    /* to write into the request; 0 if it stays as it is */
};

enum call_outcome {
    CALL_UNBILLED, /* it was never sent, or the origin turned it down */
    CALL_COUNTED,
    CALL_UNCOUNTED, /* `counts` has what was seen before it broke off */
};

struct call_ending {
    uint64_t outcome;
    struct token_counts counts;
};

struct charge {
    struct token_counts counts;
    uint64_t usd;
    uint64_t is_uncounted;
    uint64_t was_reserved;
};
