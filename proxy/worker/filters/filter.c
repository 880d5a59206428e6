#include "proxy/worker/filters/filter.h"

#include <stdlib.h>

void filter_join(struct filter_chain *chain, struct filter *filter, const struct filter_type *type) {
    struct filter **end = &chain->first;
    while (*end)
        end = &(*end)->next;
    *filter = (struct filter){.type = type, .chain = chain};
    *end = filter;
}

void *filter_new(struct filter_chain *chain, const struct filter_type *type, size_t size) {
    struct filter *filter = memory_new(size);
    filter_join(chain, filter, type);
    return filter;
}

void filter_free(struct filter *filter) {
    free(filter);
}

void filter_pass(struct filter *filter, struct slice data, bool ends_message) {
    struct filter_chain *chain = filter->chain;
    struct filter *next = filter->next;
    if (chain->problem)
        return;
    if (!next) {
        if (data.length)
            chain->output(chain, data);
        return;
    }
    do
        data = slice_skip(data, next->type->write(next, data, ends_message));
    while (data.length && !chain->problem);
}

void filter_pass_piece(void *filter, struct slice text) {
    filter_pass(filter, text, false);
}

void filter_fail(struct filter *filter, const char *problem) {
    if (!filter->chain->problem)
        filter->chain->problem = problem;
}
