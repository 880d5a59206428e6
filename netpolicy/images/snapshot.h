/* Saves a sandbox's files as an image: the layers of the image that it runs on, and one more. */
#pragma once

#include "netpolicy/images/reference.h"

/* What a launcher hands over. */
struct snapshot_source {
    int writable_layer;
    const char *digest;
    struct image_ids ids;
    const char *authority; /* the proxy's CA, as PEM */
};

struct snapshot_target {
    struct reference reference;
    bool may_replace;
};

/* `text` is a plain name, or starts with oci: or oci-archive:. Fails if it is taken and may not be replaced.
 */
bool snapshot_choose_target(const struct store *store, const char *text, struct snapshot_target *target,
                            struct error *error);
/* The image appears whole or not at all. */
bool snapshot_save(const struct store *store, const struct snapshot_source *source,
                   const struct snapshot_target *target, const char **digest, struct error *error);
