/* Finds an image in the caller's cache, and fetches and unpacks it first if it is not there. */
#pragma once

#include "base/error.h"
#include "netpolicy/host/ids.h"

enum {
    IMAGE_ROOT_LIMIT = 16
};

struct image {
    const char *digest; /* of its manifest: "sha256:..." */
    /* The unpacked files, as the lower layers of an overlay, the highest first. Nothing may change them.
     * Their owners are as ids_pairs() maps them, and only the caller can reach the paths. */
    string_vector roots;
    /* These two are the image's own words, and so untrusted. */
    string_vector environment;     /* each is NAME=VALUE */
    const char *working_directory; /* or "" */
    VECTOR(int) holds;             /* descriptors that keep it and its bases in the cache */
};

/* `reference` is a snapshot's name, a registry's name, or anything with one of skopeo's transports in front.
 * Progress goes to standard error. After a success, call image_close(). */
bool image_open(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error);
/* The same, but it fetches anew even what is in the cache. */
bool image_pull(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error);
void image_close(struct image *image);
#define AUTO_IMAGE __attribute__((cleanup(image_close)))
