/* The caller's folder of images. Nobody else may enter it, since images have setuid files.
 *
 *     cache-1/DIGITS/   an image: `layout/`, `description`, and `unpacked-IDS/` for each set of ids;
 *                       a snapshot may have `changes-IDS/` in its place, whose `base` names another image
 *     names-1/HASH      which image a reference stood for
 *     snapshots/NAME/   an OCI layout
 *     work/RANDOM/      what a command is making or removing, under its lock
 *     stranded/RANDOM/  what could not be removed
 *
 * All is made in work/ and renamed into place, and renamed back there to be removed. So a command that is
 * killed leaves only an unlocked folder in work/, which the next one removes. */
#pragma once

#include "netpolicy/host/ids.h"

#define STORE_CACHE "cache-1"
#define STORE_NAMES "names-1"
#define STORE_SNAPSHOTS "snapshots"
#define LAYOUT_TAG "latest" /* of the one image in each of the store's layouts */

struct store {
    struct arena *arena;
    const char *path;
    struct image_ids ids;
};

struct work {
    const struct store *store;
    const char *path;
    int lock;
};

/* Makes nothing, but clears what killed commands left. */
bool image_store_open(struct arena *arena, const struct image_ids *ids, struct store *store,
                      struct error *error);
const char *image_store_path(const struct store *store, const char *folder, const char *name);
/* Waits until no other command has the lock for this number. Returns a descriptor that holds it, or -1. */
int image_store_lock(const struct store *store, uint64_t number, struct error *error);
/* Takes a folder out of its place at once, and then removes it. */
bool image_store_remove(const struct store *store, const char *path, struct error *error);
/* Tries again to remove what is stranded, and says what to do about the rest. */
bool image_store_clear_stranded(const struct store *store, struct error *error);

bool work_begin(const struct store *store, struct work *work, struct error *error);
/* Makes a folder in it that a jailed tool may write, or returns NULL. */
const char *work_make_folder(const struct work *work, const char *name, struct error *error);
/* A new name beside `path`, which is outside the store. What has that name is removed with the work folder.
 * NULL on error, with errno set. */
const char *work_name_draft(const struct work *work, const char *path);
/* Puts what has been made on the disk, and renames it. `flags` are renameat2()'s. Keeps errno. */
bool work_publish(const struct work *work, const char *made, const char *path, unsigned flags,
                  struct error *error);
void work_end(struct work *work); /* removes it; a zeroed one is left alone */
#define AUTO_WORK __attribute__((cleanup(work_end)))
