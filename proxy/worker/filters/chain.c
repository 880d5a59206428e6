#include "proxy/worker/filters/chain.h"

#include "proxy/worker/filters/openers.h"

#include <stdlib.h>

/* From the origin to the client. Whatever could hide a secret is undone before the mask. A range is cut after
 * it, or two ranges could each show half of a secret. */
static filter_opener *const openers[] = {
    decode_filter_open, grpc_filter_open,      websocket_reader_open,  mcp_filter_open,   meter_filter_open,
    mask_filter_open,   websocket_writer_open, field_mask_filter_open, range_filter_open,
};

static void remove_filters(struct filter_chain *chain) {
    for (struct filter *filter; (filter = chain->first);) {
        chain->first = filter->next;
        if (filter->type->free)
            filter->type->free(filter);
    }
    chain->rewrites_body = false;
}

const char *filter_chain_open(struct filter_chain *chain, struct message *head) {
    remove_filters(chain); /* those of an interim reply */
    for (size_t i = 0; i < COUNT_OF(openers) && !chain->problem; i++)
        chain->problem = openers[i](chain, head);
    /* A compressed size, even in answer to HEAD, would tell how much a guess has in common with a secret. */
    if (chain->rewrites_body && head->length)
        head->has_length = false;
    return chain->problem;
}

bool filter_chain_keep_field(const struct filter_chain *chain, struct field *field) {
    for (const struct filter *filter = chain->first; filter; filter = filter->next)
        if (filter->type->keep_field && !filter->type->keep_field(filter, field))
            return false;
    return true;
}

const char *filter_chain_write(struct filter_chain *chain, struct slice data, bool is_last, size_t *taken) {
    *taken = chain->first->type->write(chain->first, data, is_last);
    return chain->problem;
}

const char *filter_chain_end(struct filter_chain *chain) {
    for (struct filter *filter = chain->first; filter; filter = filter->next)
        if (filter->type->check_end)
            filter_fail(filter, filter->type->check_end(filter));
    for (struct filter *filter = chain->first; filter && !chain->problem; filter = filter->next)
        if (filter->type->finish)
            filter->type->finish(filter);
    return chain->problem;
}

void filter_chain_free(struct filter_chain *chain) {
    remove_filters(chain);
    masker_free(&chain->masker);
    free(chain->options.range);
}
