/* Reads the stream of record.h, which may be hostile, into a folder that someone else may be changing.
 *
 * Each step is relative to a folder's descriptor, takes one name and follows no link. A file or link is made
 * as a draft and then renamed, so it is whole under its name, and what it replaces is never written to,
 * unless `overwrites_mounts` is set. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "init/archive/record.h"

#include <sys/stat.h>

struct destination {
    int folder;
    const char *name; /* "." for the folder itself */
    const char *path; /* how messages and `objection` name it */
    bool needs_folder;
};

struct unpacking {
    int input;
    mode_t allowed_modes;
    bool keeps_mode;        /* of a file that is replaced */
    bool refuses_lone_link; /* whoever opened the copy would follow it */
    bool overwrites_mounts; /* a file that is mounted by itself, which nothing can be renamed over */
    uint64_t room;          /* in bytes; holes count, and so does ITEM_COST for each item below the top */
    uint64_t most_items;    /* below the top */
    /* May be NULL. Says why an item below the top must be left out, or gives NULL. */
    const char *(*objection)(void *context, const char *path, enum record_kind kind);
    /* May be NULL. It is called once, before any name or content is read, with the only folder that is
     * needed: the top one, which `is_filled`, or the one that holds a lone file or link. */
    bool (*confine)(int folder, bool is_filled, struct error *error);
    void (*on_new_file)(int file, const char *name); /* or NULL */
    void *context;
    struct error *error;
    bool is_cut_short; /* it failed because the writer has gone, which will have its own reason */

    struct buffer path;
    struct buffer unread;
    char draft[40];
};

#define ARCHIVE_TOO_LARGE "the copy is larger than --max-size, which by default is what the disk can spare"

enum {
    ITEM_COST = 4096
};

/* By the rules of cp -r. `source_name` is "." for a folder's content. If `is_folder`, `path` is a folder that
 * exists. It leaves `folder` for the caller to open, from the path that it returns. */
const char *destination_choose(struct arena *arena, const char *path, bool is_folder, const char *source_name,
                               struct destination *destination);
/* What is left out is logged. */
bool archive_unpack(struct unpacking *unpacking, const struct destination *destination);
