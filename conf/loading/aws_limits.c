#include "conf/loading/aws_limits.h"

#include "conf/loading/values.h"

static bool read_account(struct loader *loader, const struct node *node, void *slot) {
    if (!read_texts(loader, node, slot))
        return false;
    struct slice text = slice_of(node->text);
    return slice_equals(text, SLICE(AWS_OWN_ACCOUNT)) ||
           (text.length == AWS_ACCOUNT_LENGTH && slice_to_number(text, UINT64_MAX, &(uint64_t){0})) ||
           reject(loader, node, "an account is its id of 12 digits, or `" AWS_OWN_ACCOUNT "`");
}

bool read_accounts(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_account, slot);
}

static bool read_bucket(struct loader *loader, const struct node *node, void *slot) {
    return read_texts(loader, node, slot) &&
           (slice_is_word(slice_of(node->text), "-._") ||
            reject(loader, node,
                   "a bucket is its bare name, with no s3:// or path, and no *, since anyone "
                   "can make a bucket whose name fits a pattern"));
}

bool read_buckets(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_bucket, slot);
}

const struct aws_limits *aws_limits_intern(struct loader *loader, const struct aws_limits *limits) {
    static const char scope;
    const string_vector *lists[] = {&limits->accounts, &limits->buckets, &limits->operations};
    AUTO_BUFFER struct buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        vector_each (item, lists[i])
            buffer_append(&key, (struct slice){*item, strlen(*item) + 1});
        buffer_append_byte(&key, 0);
    }
    struct aws_limits *kept = table_get(&loader->seen, &scope, buffer_slice(&key));
    if (!kept) {
        *(kept = arena_new(loader->arena, sizeof *kept)) = *limits;
        table_put(&loader->seen, &scope, buffer_slice(&key), kept);
    }
    return kept;
}
