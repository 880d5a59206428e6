#include "netpolicy/images/inventory.h"

#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/images/description.h"
#include "netpolicy/images/reference.h"
#include "netpolicy/images/room.h"
#include "netpolicy/images/tags.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    FEWEST_DIGITS = 12
};

static void add_snapshots(const struct store *store, listed_image_vector *images) {
    entry_vector entries = {0};
    folder_read_path(store->arena, image_store_path(store, STORE_SNAPSHOTS, NULL), &entries);
    vector_each (entry, &entries) {
        const char *path = image_store_path(store, STORE_SNAPSHOTS, entry->name);
        struct stat status = {0};
        struct room blobs;
        stat(path, &status);
        room_count(&blobs, AT_FDCWD, path);
        struct listed_image image = {entry->name, NULL, true, {blobs.bytes, status.st_mtime}};
        struct tag tag;
        if (tag_read(store, entry->name, &tag)) {
            image.digest = tag.digest;
            image.cached = cache_inspect(store, tag.digest);
        }
        vector_push(store->arena, images, image);
    }
}

static int compare_names(const void *first, const void *second) {
    const struct listed_image *a = first;
    const struct listed_image *b = second;
    return a->name && b->name ? strcmp(a->name, b->name) : !a->name - !b->name;
}

listed_image_vector inventory_list(const struct store *store) {
    listed_image_vector images = {0};
    string_vector digests = cache_list(store);
    tag_vector tags = tags_list(store);
    add_snapshots(store, &images);
    vector_each (digest, &digests) {
        struct listed_image image = {NULL, *digest, false, cache_inspect(store, *digest)};
        vector_each (tag, &tags)
            if (strcmp(tag->digest, *digest) == 0) {
                image.name = tag->name;
                if (!reference_is_snapshot_name(tag->name))
                    vector_push(store->arena, &images, image);
            }
        if (!image.name)
            vector_push(store->arena, &images, image);
    }
    if (images.count)
        qsort(images.items, images.count, sizeof *images.items, compare_names);
    return images;
}

static bool remove_name(const struct store *store, const struct tag *tag, struct error *error) {
    tag_vector tags = tags_list(store);
    vector_each (other, &tags)
        if (strcmp(other->digest, tag->digest) == 0 && strcmp(other->name, tag->name) != 0) {
            tag_remove(store, tag->name);
            return true;
        }
    return cache_remove(store, tag->digest, error);
}

static bool remove_by_digest(const struct store *store, const char *text, struct error *error) {
    struct slice start = slice_of(text);
    slice_take_prefix(&start, SLICE(DIGEST_PREFIX));
    string_vector digests = cache_list(store);
    vector_each (digest, &digests)
        if (start.length >= FEWEST_DIGITS && strncmp(digest_digits(*digest), start.data, start.length) == 0)
            return cache_remove(store, *digest, error);
    return fail(error, "you have no such image or snapshot; see `netpolicy images`");
}

static bool remove_any(const struct store *store, const char *text, struct error *error) {
    struct reference reference;
    struct tag tag;
    if (!reference_parse(store, text, &reference, error))
        return false;
    bool is_cached = tag_read(store, reference.name, &tag);
    if (is_cached && !remove_name(store, &tag, error))
        return false;
    if (reference.kind == SOURCE_SNAPSHOT)
        return image_store_remove(store, reference.path, error);
    return is_cached || remove_by_digest(store, text, error);
}

bool inventory_remove(const struct store *store, const char *text, struct error *error) {
    return remove_any(store, text, error) ? image_store_clear_stranded(store, error)
                                          : fail_within(error, "cannot remove %.200s", text);
}

string_vector inventory_prune(const struct store *store, uint64_t unused_ms) {
    string_vector digests = cache_list(store);
    string_vector removed = {0};
    time_t latest_use = time(NULL) - (time_t)(unused_ms / SECONDS);
    vector_each (digest, &digests)
        if ((!unused_ms || cache_inspect(store, *digest).used <= latest_use) &&
            cache_remove(store, *digest, &(struct error){0}))
            vector_push(store->arena, &removed, *digest);
    return removed;
}
