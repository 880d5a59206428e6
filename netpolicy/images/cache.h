/* The cached images, each under the digest of its manifest. Whoever uses one holds a shared lock on its
 * folder.
 */
#pragma once

#include "base/buffer.h"
#include "netpolicy/images/image.h"
#include "netpolicy/images/store.h"

#include <time.h>

struct cached {
    uint64_t size; /* on the disk, roughly */
    time_t used;
    bool is_in_use;
};

/* How an image differs from one that is unpacked already. */
struct increment {
    const struct image *base;
    const char *layout; /* whose image has only the layer that is added */
};

/* `part` may be NULL. */
const char *cache_path(const struct store *store, const char *digest, const char *part);
/* Holds and describes an image, whether it is unpacked or not. False if it is not there. */
bool cache_hold(const struct store *store, const char *digest, struct image *image);
/* Takes the folder "entry" from the work folder, which has a layout in "layout", and holds that image.
 * `increment` may be NULL; with one, only that is unpacked, and the image shares its base's files. */
bool cache_add(const struct work *work, const struct increment *increment, struct image *image,
               struct error *error);
/* Unpacks a held image for the store's ids, unless that has been done, and sets its roots. */
bool cache_unpack(const struct store *store, struct image *image, struct error *error);
/* Has a jailed process read a layout, and decodes what it says into `image`. */
bool cache_describe(const struct work *work, const char *layout, struct buffer *description,
                    struct image *image, struct error *error);

string_vector cache_list(const struct store *store); /* digests */
struct cached cache_inspect(const struct store *store, const char *digest);
/* Removes an image and the names for it. Fails if a sandbox is using it. */
bool cache_remove(const struct store *store, const char *digest, struct error *error);
/* The same, but only if no name stands for it. */
void cache_remove_if_nameless(const struct store *store, const char *digest);
