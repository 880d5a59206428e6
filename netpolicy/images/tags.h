/* Which cached image each reference stood for when it was last fetched. */
#pragma once

#include "netpolicy/images/store.h"

struct tag {
    const char *name;
    const char *stamp;
    const char *digest;
};
typedef VECTOR(struct tag) tag_vector;

uint64_t tag_hash(const char *name);
bool tag_read(const struct store *store, const char *name, struct tag *tag);
bool tag_write(const struct work *work, const struct tag *tag, struct error *error);
void tag_remove(const struct store *store, const char *name);
tag_vector tags_list(const struct store *store);
