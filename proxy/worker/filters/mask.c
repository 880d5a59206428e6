/* Replaces secrets with asterisks. Every reply has this filter, because a reload can give its host a secret
 * while the body is on its way. */
#include "proxy/worker/filters/openers.h"

static size_t mask_piece(struct filter *filter, struct slice data, bool ends_message) {
    masker_feed(&filter->chain->masker, data, ends_message, filter_pass_piece, filter);
    return data.length;
}

static void finish(struct filter *filter) {
    mask_piece(filter, SLICE(""), true);
}

const char *mask_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = mask_piece, .finish = finish};
    filter_join(chain, &chain->mask, &type);
    return NULL;
}
