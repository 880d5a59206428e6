#include "netpolicy/images/cache.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/images/description.h"
#include "netpolicy/images/room.h"
#include "netpolicy/images/tags.h"
#include "netpolicy/images/tool.h"
#include "netpolicy/images/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define WHOLE "unpacked"
#define CHANGES "changes"
#define BASE_LINK "base"

const char *cache_path(const struct store *store, const char *digest, const char *part) {
    const char *top = image_store_path(store, STORE_CACHE, digest_digits(digest));
    return part ? path_absolute(store->arena, top, part) : top;
}

/* A removal renames the folder while it has the lock, so the path is checked again afterwards. */
static int lock_folder(const char *path, int kind) {
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, path);
    struct stat locked;
    struct stat named;
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, kind)) < 0)
        return -1;
    errno = ENOENT;
    return fstat(folder, &locked) == 0 && stat(path, &named) == 0 && file_is_same(&locked, &named)
               ? descriptor_take(&folder)
               : -1;
}

bool cache_hold(const struct store *store, const char *digest, struct image *image) {
    AUTO_CLOSE int hold = lock_folder(cache_path(store, digest, NULL), LOCK_SH);
    AUTO_BUFFER struct buffer description = {0};
    if (hold < 0 || !folder_read_file(hold, "description", DESCRIPTION_LIMIT, &description) ||
        !description_decode(store->arena, buffer_slice(&description), image))
        return false;
    futimens(hold, NULL); /* the time of its last use */
    vector_push(store->arena, &image->holds, descriptor_take(&hold));
    return true;
}

bool cache_describe(const struct work *work, const char *layout, struct buffer *description,
                    struct image *image, struct error *error) {
    struct jail jail = jail_with_ids(&work->store->ids, JAIL_NO_POWER);
    jail.input = layout;
    return tool_run(&(struct tool){TOOL_WORDS(TOOL_OURSELVES, DESCRIBE_COMMAND), &jail, work->path,
                                   .output = description},
                    error) &&
           (description_decode(work->store->arena, buffer_slice(description), image) ||
            fail(error, "it has no digest"));
}

static const char *name_for_ids(const struct store *store, const char *kind) {
    const struct image_ids *ids = &store->ids;
    return arena_format(store->arena, "%s-%u.%u-%u.%u", kind, ids->root.user, ids->root.group,
                        ids->first.user, ids->first.group);
}

static bool unpack_entry(const struct work *work, const char *layout, const struct increment *increment,
                         const char *digest, struct error *error) {
    struct arena *arena = work->store->arena;
    const char *name =
        arena_format(arena, "entry/%s", name_for_ids(work->store, increment ? CHANGES : WHOLE));
    if (!increment) {
        log_line("unpacking %.19s", digest);
        return unpack_layout(work, layout, (string_vector){0}, name, error);
    }
    return unpack_layout(work, increment->layout, increment->base->roots, name, error) &&
           (symlinkat(increment->base->digest, work->lock, arena_format(arena, "%s/" BASE_LINK, name)) == 0 ||
            fail(error, "cannot record its base: %m"));
}

bool cache_add(const struct work *work, const struct increment *increment, struct image *image,
               struct error *error) {
    const struct store *store = work->store;
    const char *entry = path_absolute(store->arena, work->path, "entry");
    const char *layout = path_absolute(store->arena, entry, "layout");
    AUTO_BUFFER struct buffer description = {0};
    if (!cache_describe(work, layout, &description, image, error) ||
        !file_write(path_absolute(store->arena, entry, "description"), 0600, buffer_slice(&description),
                    error))
        return false;
    const char *digest = image->digest;
    AUTO_CLOSE int lock = image_store_lock(store, tag_hash(digest), error);
    if (lock < 0 || cache_hold(store, digest, image))
        return lock >= 0;
    if (folder_has(AT_FDCWD, cache_path(store, digest, NULL)) && !cache_remove(store, digest, error))
        return fail_within(error, "its cached copy is damaged");
    /* An image that cannot be unpacked never enters the cache. */
    AUTO_CLOSE int hold = lock_folder(entry, LOCK_SH);
    if (hold < 0)
        return fail(error, "cannot lock %s: %m", entry);
    if (!unpack_entry(work, layout, increment, digest, error) ||
        !work_publish(work, entry, cache_path(store, digest, NULL), RENAME_NOREPLACE, error))
        return false;
    vector_push(store->arena, &image->holds, descriptor_take(&hold));
    return true;
}

/* Follows the chain of bases down to an image that is unpacked whole, and holds each. */
static bool find_roots(const struct store *store, struct image *image) {
    struct image level = {.digest = image->digest};
    string_vector roots = {0};
    while (roots.count < IMAGE_ROOT_LIMIT) {
        const char *whole = cache_path(store, level.digest, name_for_ids(store, WHOLE));
        const char *changes = cache_path(store, level.digest, name_for_ids(store, CHANGES));
        bool is_whole = folder_has(AT_FDCWD, whole);
        vector_push(store->arena, &roots, path_absolute(store->arena, is_whole ? whole : changes, "root"));
        if (is_whole) {
            image->roots = roots;
            vector_each (hold, &level.holds)
                vector_push(store->arena, &image->holds, *hold);
            return true;
        }
        char base[sizeof DIGEST_PREFIX + DIGEST_DIGITS] = {0};
        if (readlink(path_absolute(store->arena, changes, BASE_LINK), base, sizeof base - 1) < 0 ||
            !digest_digits(base) || !cache_hold(store, base, &level))
            break;
    }
    image_close(&level);
    return false;
}

bool cache_unpack(const struct store *store, struct image *image, struct error *error) {
    if (find_roots(store, image))
        return true;
    AUTO_CLOSE int lock = image_store_lock(store, tag_hash(image->digest), error);
    if (lock < 0 || find_roots(store, image))
        return lock >= 0;
    AUTO_WORK struct work work = {0};
    log_line("unpacking %.19s again, since its base was removed or your subordinate ids have changed",
             image->digest);
    const char *whole = cache_path(store, image->digest, name_for_ids(store, WHOLE));
    vector_push(store->arena, &image->roots, path_absolute(store->arena, whole, "root"));
    return work_begin(store, &work, error) &&
           unpack_layout(&work, cache_path(store, image->digest, "layout"), (string_vector){0}, WHOLE,
                         error) &&
           work_publish(&work, path_absolute(store->arena, work.path, WHOLE), whole, RENAME_NOREPLACE, error);
}

string_vector cache_list(const struct store *store) {
    entry_vector entries = {0};
    string_vector digests = {0};
    folder_read_path(store->arena, image_store_path(store, STORE_CACHE, NULL), &entries);
    vector_each (entry, &entries) {
        const char *digest = arena_format(store->arena, DIGEST_PREFIX "%s", entry->name);
        if (digest_digits(digest))
            vector_push(store->arena, &digests, digest);
    }
    return digests;
}

struct cached cache_inspect(const struct store *store, const char *digest) {
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, cache_path(store, digest, NULL));
    struct stat status = {0};
    struct room blobs;
    fstat(folder, &status);
    room_count(&blobs, folder, "layout");
    struct cached cached = {blobs.bytes, status.st_mtime};
    entry_vector parts = folder_list(store->arena, folder);
    vector_each (part, &parts) {
        char digits[20];
        uint64_t size = 0;
        ssize_t length =
            readlinkat(folder, arena_format(store->arena, "%s/size", part->name), digits, sizeof digits);
        if (length > 0 && slice_to_number((struct slice){digits, (size_t)length}, INT64_MAX, &size))
            cached.size += size;
    }
    cached.is_in_use = flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    return cached;
}

bool cache_remove(const struct store *store, const char *digest, struct error *error) {
    const char *path = cache_path(store, digest, NULL);
    AUTO_CLOSE int lock = lock_folder(path, LOCK_EX | LOCK_NB);
    if (lock < 0 && errno == EWOULDBLOCK)
        return fail(error, "a running sandbox uses it; see `netpolicy list`");
    if (lock < 0 && errno != ENOENT)
        return fail(error, "cannot lock %s: %m", path);
    tag_vector tags = tags_list(store);
    vector_each (tag, &tags)
        if (strcmp(tag->digest, digest) == 0)
            tag_remove(store, tag->name);
    return lock < 0 || image_store_remove(store, path, error);
}

void cache_remove_if_nameless(const struct store *store, const char *digest) {
    tag_vector tags = tags_list(store);
    vector_each (tag, &tags)
        if (strcmp(tag->digest, digest) == 0)
            return;
    cache_remove(store, digest, &(struct error){0}); /* one that is in use stays until a prune */
}
