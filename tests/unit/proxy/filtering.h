/* A chain of filters for one reply from a host that has SECRET. */
#pragma once

#include "proxy/worker/filters/chain.h"
#include "tests/unit/proxy/masking.h"

struct filtered {
    struct filter_chain chain;
    struct share share;
    struct buffer shown;
};

static inline void collect_output(struct filter_chain *chain, struct slice data) {
    buffer_append(&CONTAINER_OF(chain, struct filtered, chain)->shown, data);
}

static inline void filtered_init(struct filtered *reply) {
    *reply = (struct filtered){
        .chain = {.options.is_guarded = true, .share = &reply->share, .output = collect_output}};
    add_secret(&reply->chain.masker, SECRET);
}

/* Writes the body in random pieces, and does not end it. */
static inline const char *filtered_write(struct filtered *reply, struct slice body, uint64_t *seed,
                                         size_t piece_limit) {
    const char *problem = NULL;
    for (size_t taken = 0; body.length && !problem; body = slice_skip(body, taken))
        problem = filter_chain_write(&reply->chain, slice_first(body, 1 + random_below(seed, piece_limit)),
                                     false, &taken);
    return problem;
}

static inline void filtered_free(struct filtered *reply) {
    filter_chain_free(&reply->chain);
    buffer_free(&reply->shown);
}

#define AUTO_FILTERED __attribute__((cleanup(filtered_free)))
