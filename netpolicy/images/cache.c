#include "netpolicy/images/cache.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/images/description.h"
#include "netpolicy/images/room.h"
#include "netpolicy/images/tags.h"
#include "netpolicy/images/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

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
    image->hold = descriptor_take(&hold);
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

static const char *unpacked_name(const struct store *store) {
    const struct image_ids *ids = &store->ids;
    return arena_format(store->arena, "unpacked-%u.%u-%u.%u", ids->root.user, ids->root.group,
                        ids->first.user, ids->first.group);
}

/* Makes the folder `name` in the work folder, with the files in "root" and their size in "size". */
static bool unpack(const struct work *work, const char *layout, const char *name, struct error *error) {
    const struct store *store = work->store;
    struct jail jail = jail_with_ids(&store->ids, JAIL_OWNS_ALL_FILES);
    jail.input = layout;
    if (!(jail.output = work_make_folder(work, name, error)))
        return false;
    uint64_t size = 0;
    const char *const *arguments = TOOL_WORDS("umoci", "--log=error", "raw", "unpack",
                                              store->ids.count ? "--rootless=false" : "--rootless", "--image",
                                              (JAIL_INPUT ":" LAYOUT_TAG), (JAIL_OUTPUT "/root"));
    if (!tool_run(&(struct tool){arguments, &jail, jail.output, .written = &size}, error)) {
        if (strstr(error->text, "chown") && strstr(error->text, "invalid argument"))
            error_add_context(error, "a file's owner is above %d, the highest id in a sandbox",
                              IDS_FOR_IMAGE);
        return fail_within(error, "cannot unpack it");
    }
    /* umoci could write this folder, so nothing in it is followed. */
    AUTO_CLOSE int top = folder_open(AT_FDCWD, jail.output);
    AUTO_CLOSE int root = folder_open_below(top, "/root", O_PATH | O_DIRECTORY, 0);
    if (root < 0)
        return fail(error, "its root is not a folder");
    return symlinkat(arena_format(store->arena, "%" PRIu64, size), top, "size") == 0 ||
           fail(error, "cannot record its size: %m");
}

bool cache_add(const struct work *work, struct image *image, struct error *error) {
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
    log_line("unpacking %.19s", digest);
    AUTO_CLOSE int hold = lock_folder(entry, LOCK_SH);
    if (hold < 0)
        return fail(error, "cannot lock %s: %m", entry);
    if (!unpack(work, layout, arena_format(store->arena, "entry/%s", unpacked_name(store)), error) ||
        !work_publish(work, entry, cache_path(store, digest, NULL), RENAME_NOREPLACE, error))
        return false;
    image->hold = descriptor_take(&hold);
    return true;
}

bool cache_unpack(const struct store *store, struct image *image, struct error *error) {
    const char *unpacked = cache_path(store, image->digest, unpacked_name(store));
    image->root = path_absolute(store->arena, unpacked, "root");
    if (folder_has(AT_FDCWD, unpacked))
        return true;
    AUTO_CLOSE int lock = image_store_lock(store, tag_hash(image->digest), error);
    if (lock < 0 || folder_has(AT_FDCWD, unpacked))
        return lock >= 0;
    AUTO_WORK struct work work = {0};
    log_line("unpacking %.19s again, since your subordinate ids have changed", image->digest);
    return work_begin(store, &work, error) &&
           unpack(&work, cache_path(store, image->digest, "layout"), "unpacked", error) &&
           work_publish(&work, path_absolute(store->arena, work.path, "unpacked"), unpacked, RENAME_NOREPLACE,
                        error);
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
