/* The home folder that is kept for one agent and one project, and the files that we put there. Sandboxes
 * write in it, perhaps at this moment, so nothing in it is read and no link in it is followed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"
#include "netpolicy/records/notices.h"

#include <sys/types.h>

struct home_file {
    const char *path;   /* below the home folder */
    const char *origin; /* changes whenever the user's file does */
    const char *digest; /* of what we wrote, with its mode */
    const char *stamp;  /* of the file as we wrote it */
    bool had_credentials;
    bool is_wanted;
};

struct home {
    struct arena *arena;
    struct notices *notices;
    const char *path;
    int outer; /* the folder around it, which has the record and is locked */
    int folder;
    VECTOR(struct home_file *) files;
    struct table files_by_path;
    bool has_changed;
};

/* NULL for a user without a home folder. */
const char *home_path(struct arena *arena, const char *agent, const char *project);
/* Makes it if need be, and waits for other launches. The caller has set `arena` and `notices`. */
bool home_open(struct home *home, const char *agent, const char *project, struct error *error);

/* The file, if it is there from the same origin. It then stays, with whatever the agent has changed in it. */
const struct home_file *home_keep(struct home *home, const char *path, const char *origin);
/* Writes the file whole, unless we wrote the same before. If the agent had changed the earlier one, that is
 * set aside. */
bool home_put(struct home *home, struct home_file file, struct slice content, mode_t mode,
              struct error *error);

/* If `is_whole`, this removes the files that were neither kept nor put, since the user no longer has them. It
 * always saves the record and releases the home. */
bool home_close(struct home *home, bool is_whole, struct error *error);
