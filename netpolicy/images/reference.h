/* The ways to name an image, and how to tell that what a name stands for has changed. */
#pragma once

#include "netpolicy/images/store.h"

enum source_kind {
    SOURCE_REGISTRY,
    SOURCE_SNAPSHOT,
    SOURCE_FILE,
    SOURCE_DOCKER,
    SOURCE_PODMAN,
};

struct reference {
    enum source_kind kind;
    const char *name; /* one spelling, with a whole path or a tag, by which the cache knows it */
    const char *for_skopeo;
    const char *path;     /* of a file or layout, canonical */
    const char *telltale; /* the file that changes whenever that image does */
};

bool reference_is_snapshot_name(const char *text);
struct reference reference_of_snapshot(const struct store *store, const char *name);
/* It does not matter here whether the image exists. */
bool reference_parse(const struct store *store, const char *text, struct reference *reference,
                     struct error *error);
/* Text that is equal only while the reference stands for the same image. For a registry it never changes. */
bool reference_stamp(const struct store *store, const struct reference *reference, const char **stamp,
                     struct error *error);
