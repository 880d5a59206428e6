#include "proxy/keeper/estimate.h"

#include <sys/param.h>

enum {
    /* For a model whose price does not say. */
    USUAL_CONTEXT = 1 << 20,
    USUAL_IMAGE = 12000,
    UNKNOWN_MODELS_IMAGE = 50000,
    USUAL_MAX_OUTPUT = 128000,

    /* What the tools that a server runs may add. This is an allowance, since nothing bounds it. */
    SERVER_TOOL_INPUT = 100000,
    SEARCHES = 10,
    /* A cap that we add takes only a part of what is left, so that other calls can run beside it and one that
     * is hung up does not cost all. It goes on being this large while the budget has room. */
    ADDED_CAP_PARTS = 4,
    ADDED_CAP_FLOOR = 4096,
};

static struct spend highest_cost(const struct appraisal *call, const struct token_counts *counts) {
    return (struct spend){spend_sum(counts->input, counts->output),
                          price_highest_cost(&call->price, counts, slice_of(call->tiers),
                                             call->bounds.traits & CALL_MAY_CACHE_LONG)};
}

static uint64_t context_of(const struct appraisal *call) {
    return call->price.context ? call->price.context : USUAL_CONTEXT;
}

/* A call with no output may be many inputs, each as large as the context. */
static uint64_t input_in_body(const struct appraisal *call) {
    const struct call_bounds *bounds = &call->bounds;
    uint64_t image = call->price.image ? call->price.image
                     : call->has_price ? USUAL_IMAGE
                                       : UNKNOWN_MODELS_IMAGE;
    uint64_t input = spend_sum(bounds->input, spend_product(bounds->images, image));
    if (bounds->traits & CALL_HAS_DOCUMENT)
        input = spend_sum(input, context_of(call));
    return bounds->copies && call->price.context ? MIN(input, call->price.context) : input;
}

static struct token_counts counts_at(const struct appraisal *call, uint64_t cap) {
    return (struct token_counts){
        .input = input_in_body(call),
        .output = spend_product(spend_sum(cap, call->bounds.extra_output), call->bounds.copies)};
}

static struct spend cost_at(const struct appraisal *call, uint64_t cap) {
    struct token_counts counts = counts_at(call, cap);
    return highest_cost(call, &counts);
}

/* The largest cap from `least` to `most` that fits, or else `least`. */
static uint64_t largest_cap(const struct appraisal *call, uint64_t least, uint64_t most, struct spend room) {
    if (spend_fits(cost_at(call, most), room))
        return most;
    while (most - least > 1) {
        uint64_t middle = least + (most - least) / 2;
        *(spend_fits(cost_at(call, middle), room) ? &least : &most) = middle;
    }
    return least;
}

static uint64_t choose_cap(const struct appraisal *call, struct spend left) {
    const struct call_bounds *bounds = &call->bounds;
    uint64_t largest = call->price.max_output;
    if (bounds->traits & CALL_TAKES_NO_CAP)
        return largest ? largest : USUAL_MAX_OUTPUT;
    uint64_t wanted = bounds->cap ? bounds->cap : largest ? largest : bounds->usual_cap;
    uint64_t cap = largest_cap(call, MIN(bounds->least_cap, wanted), wanted, left);
    struct spend part = {left.tokens / ADDED_CAP_PARTS, left.usd / ADDED_CAP_PARTS};
    return bounds->cap ? cap
                       : largest_cap(call, MIN(MAX(bounds->least_cap, ADDED_CAP_FLOOR), cap), cap, part);
}

/* Counts in the input that the server may add. */
static void widen(const struct appraisal *call, struct estimate *estimate) {
    struct token_counts *counts = &estimate->counts;
    bool has_tool = call->bounds.traits & CALL_HAS_SERVER_TOOL;
    counts->input = MAX(counts->input, call->bounds.traits & CALL_HAS_REFERENCE ? context_of(call) : 0);
    counts->input = spend_sum(counts->input, has_tool ? SERVER_TOOL_INPUT : 0);
    counts->searches = has_tool ? SEARCHES : 0;
    estimate->amount = highest_cost(call, counts);
}

struct estimate estimate_call(const struct appraisal *call, struct spend left) {
    const struct call_bounds *bounds = &call->bounds;
    uint64_t cap = bounds->copies ? choose_cap(call, left) : 0;
    struct estimate estimate = {.amount = cost_at(call, cap),
                                .counts = counts_at(call, cap),
                                .cap = cap == bounds->cap || (bounds->traits & CALL_TAKES_NO_CAP) ? 0 : cap};
    estimate.fits = spend_fits(estimate.amount, left);
    if (estimate.fits && (bounds->traits & (CALL_HAS_REFERENCE | CALL_HAS_SERVER_TOOL)))
        widen(call, &estimate);
    return estimate;
}
