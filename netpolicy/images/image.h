/* Finds an image in the caller's cache, and fetches and unpacks it first if it is not there. */
#pragma once

#include "base/error.h"
#include "netpolicy/host/ids.h"

struct image {
    const char *digest; /* of its manifest: "sha256:..." */
    /* The unpacked files, which nothing may change. Their owners are as ids_pairs() maps them, and only the
     * caller can reach the path. */
    const char *root;
    /* These two are the image's own words, and so untrusted. */
    string_vector environment;     /* each is NAME=VALUE */
    const char *working_directory; /* or "" */
    int hold;                      /* the image stays in the cache until this descriptor is closed */
};

/* `reference` is a snapshot's name, a registry's name, or anything with one of skopeo's transports in front.
 * Progress goes to standard error. On failure `hold` is -1. */
bool image_open(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error);
/* The same, but it fetches anew even what is in the cache. */
bool image_pull(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error);
