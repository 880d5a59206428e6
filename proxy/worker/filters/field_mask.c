/* Masks the values of the JSON fields that a rule's `masked_field` names. */
#include "proxy/worker/filters/openers.h"
#include "proxy/worker/mask/fields.h"

#include <stdlib.h>

struct field_filter {
    struct filter filter;
    struct field_mask *mask;
};

static size_t mask_piece(struct filter *filter, struct slice data, bool ends_message) {
    field_mask_feed(((struct field_filter *)filter)->mask, data, filter_pass_piece, filter);
    return data.length;
}

static void free_filter(struct filter *filter) {
    field_mask_free(((struct field_filter *)filter)->mask);
    free(filter);
}

const char *field_mask_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = mask_piece, .free = free_filter};
    const char *names = chain->options.masked_fields;
    struct field_mask *mask =
        names && head->has_body && !message_is_grpc(head) ? field_mask_new(names, head) : NULL;
    if (mask)
        ((struct field_filter *)filter_new(chain, &type, sizeof(struct field_filter)))->mask = mask;
    return NULL;
}
