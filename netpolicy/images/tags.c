#include "netpolicy/images/tags.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/images/description.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    RECORD_LIMIT = 16 * 1024
};

uint64_t tag_hash(const char *name) {
    char checksum[SHA256_SIZE];
    uint64_t hash = 0;
    checksum_compute(slice_of(name), sizeof checksum, checksum);
    memcpy(&hash, checksum, sizeof hash);
    return hash;
}

static const char *record_path(const struct store *store, const char *name) {
    return image_store_path(store, STORE_NAMES, arena_format(store->arena, "%016" PRIx64, tag_hash(name)));
}

/* The digest and the stamp have a line each, and the name has the rest. */
static bool read_record(struct arena *arena, const char *path, struct tag *tag) {
    AUTO_BUFFER struct buffer record = {0};
    if (!folder_read_file(AT_FDCWD, path, RECORD_LIMIT, &record))
        return false;
    struct slice rest = buffer_slice(&record);
    struct slice digest = slice_take_until(&rest, '\n');
    struct slice stamp = slice_take_until(&rest, '\n');
    *tag =
        (struct tag){arena_copy(arena, rest.data, rest.length), arena_copy(arena, stamp.data, stamp.length),
                     arena_copy(arena, digest.data, digest.length)};
    return digest_digits(tag->digest) != NULL;
}

bool tag_read(const struct store *store, const char *name, struct tag *tag) {
    return read_record(store->arena, record_path(store, name), tag) && strcmp(tag->name, name) == 0;
}

bool tag_write(const struct work *work, const struct tag *tag, struct error *error) {
    struct arena *arena = work->store->arena;
    const char *draft = path_absolute(arena, work->path, "tag");
    const char *record = arena_format(arena, "%s\n%s\n%s", tag->digest, tag->stamp, tag->name);
    return file_write(draft, 0600, slice_of(record), error) &&
           (rename(draft, record_path(work->store, tag->name)) == 0 ||
            fail(error, "cannot record its name: %m"));
}

void tag_remove(const struct store *store, const char *name) {
    unlink(record_path(store, name));
}

tag_vector tags_list(const struct store *store) {
    entry_vector entries = {0};
    tag_vector tags = {0};
    struct tag tag;
    folder_read_path(store->arena, image_store_path(store, STORE_NAMES, NULL), &entries);
    vector_each (entry, &entries)
        if (read_record(store->arena, image_store_path(store, STORE_NAMES, entry->name), &tag))
            vector_push(store->arena, &tags, tag);
    return tags;
}
