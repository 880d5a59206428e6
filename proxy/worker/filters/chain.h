/* Runs one reply through its filters. Set the chain's `options`, `masker`, `share` and `output` first.
 * Functions that return text return a static description of the problem, or NULL. */
#pragma once

#include "proxy/worker/filters/filter.h"

/* Chooses the filters for this head, interim or final, and gives the head its new status and length. */
const char *filter_chain_open(struct filter_chain *chain, struct message *head);
/* Whether a field of the head or the trailers is still true of the filtered body. It may be changed. */
bool filter_chain_keep_field(const struct filter_chain *chain, struct field *field);
/* May take less than all, so that the caller can see whether the client is congested. */
const char *filter_chain_write(struct filter_chain *chain, struct slice data, bool is_last, size_t *taken);
const char *filter_chain_end(struct filter_chain *chain);
void filter_chain_free(struct filter_chain *chain);
