#include "netpolicy/images/image.h"

#include "netpolicy/images/cache.h"
#include "netpolicy/images/fetch.h"
#include "netpolicy/images/tags.h"
#include "netpolicy/images/tool.h"

#include <unistd.h>

static bool hold_known(const struct store *store, const struct tag *wanted, struct image *image) {
    struct tag known;
    return tag_read(store, wanted->name, &known) && strcmp(known.stamp, wanted->stamp) == 0 &&
           cache_hold(store, known.digest, image);
}

static bool fetch(const struct store *store, const struct reference *reference, struct tag tag,
                  struct image *image, struct error *error) {
    AUTO_WORK struct work work = {0};
    if (!tool_require("umoci", error) || !work_begin(store, &work, error) ||
        !work_make_folder(&work, "entry", error) || !fetch_layout(&work, reference, "entry/layout", error) ||
        !cache_add(&work, NULL, image, error))
        return false;
    struct tag former;
    bool was_known = tag_read(store, tag.name, &former);
    tag.digest = image->digest;
    if (!tag_write(&work, &tag, error))
        return false;
    if (was_known)
        cache_remove_if_nameless(store, former.digest);
    return true;
}

/* The stamp is taken before the fetch, so a change in between causes another fetch and never a stale image.
 */
static bool hold(const struct store *store, const char *text, bool is_renewed, struct image *image,
                 struct error *error) {
    struct reference reference;
    struct tag tag = {0};
    if (!reference_parse(store, text, &reference, error) ||
        !reference_stamp(store, &reference, &tag.stamp, error))
        return false;
    tag.name = reference.name;
    if (!is_renewed && hold_known(store, &tag, image))
        return true;
    AUTO_CLOSE int lock =
        image_store_lock(store, tag_hash(arena_format(store->arena, "name %s", tag.name)), error);
    if (lock < 0)
        return false;
    if ((!is_renewed && hold_known(store, &tag, image)) || fetch(store, &reference, tag, image, error))
        return true;
    if (reference.kind == SOURCE_REGISTRY && reference_is_snapshot_name(text))
        error_add_context(error, "you have no snapshot of that name, and fetching it failed");
    return false;
}

static bool get(struct arena *arena, const char *reference, bool is_renewed, const struct image_ids *ids,
                struct image *image, struct error *error) {
    struct store store;
    *image = (struct image){0};
    if (image_store_open(arena, ids, &store, error) && hold(&store, reference, is_renewed, image, error) &&
        cache_unpack(&store, image, error))
        return true;
    image_close(image);
    return fail_within(error, "image %.200s", reference);
}

bool image_open(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error) {
    return get(arena, reference, false, ids, image, error);
}

bool image_pull(struct arena *arena, const char *reference, const struct image_ids *ids, struct image *image,
                struct error *error) {
    return get(arena, reference, true, ids, image, error);
}

void image_close(struct image *image) {
    vector_each (hold, &image->holds)
        close(*hold);
    image->holds.count = 0;
}
