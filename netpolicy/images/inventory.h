/* Lists and removes cached images and snapshots. */
#pragma once

#include "netpolicy/images/cache.h"

struct listed_image {
    const char *name;   /* NULL if its name now stands for a newer image */
    const char *digest; /* NULL for a snapshot that is not in the cache */
    bool is_snapshot;
    struct cached cached;
};
typedef VECTOR(struct listed_image) listed_image_vector;

/* One for each name, sorted, and then those without one. */
listed_image_vector inventory_list(const struct store *store);
/* `text` is a reference, or at least 12 digits of a digest. An image stays while it has another name. */
bool inventory_remove(const struct store *store, const char *text, struct error *error);
/* Returns the digests of the cached images that it removed. */
string_vector inventory_prune(const struct store *store, uint64_t unused_ms);
