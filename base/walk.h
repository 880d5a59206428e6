/* Walks a tree of folders that someone else may be changing, or may have built to do harm.
 *
 * Each folder is opened relative to its parent's descriptor and never through a link, so the walk stays in
 * the tree. It holds a bounded number of descriptors, and enters no folder whose path below the start is
 * PATH_MAX bytes or longer. */
#pragma once

#include "base/folder.h"

enum {
    WALK_DESCRIPTOR_LIMIT = 68
};

struct folder;
typedef void folder_visitor(struct folder *folder, void *context);

/* A folder as its visitor sees it. The members are valid until the walk has left the folder. */
struct folder {
    int descriptor;   /* it may be another in `leave`; only the top folder's stays open throughout */
    const char *path; /* below the start of the walk: "" or "/a/b" */
    /* After the visit, the walk enters each of these that is a folder and is not skipped. */
    entry_vector entries;
    struct arena *arena;   /* holds the entries */
    void *inherited;       /* for the visitor's own use; it starts as the parent folder's */
    folder_visitor *leave; /* if the visitor sets this, it is called once the subfolders are done */
};

/* Visits the folder `name` in `parent`, and then the folders in it, depth first.
 *
 * A folder that its owner may not read is made readable until the walk leaves it, since a sandbox could take
 * that permission away to hide something. One that has vanished, has become a link or is closed to the caller
 * is passed over. If any other cannot be read to its end, the walk does the rest and returns false. */
bool folder_walk(int parent, const char *name, folder_visitor *visit, void *context);
