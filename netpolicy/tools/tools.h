/* Mounts the caller's own programs read-only: the command, and what is installed on the PATH.
 *
 * Only the parts of a known kind of installation are mounted, so that settings and credentials beside them
 * stay outside without a walk. Nothing here fails: a program that cannot be mounted is left out. */
#pragma once

#include "conf/model/sandbox_settings.h"
#include "netpolicy/mounts/exposure.h"
#include "netpolicy/records/notices.h"
#include "netpolicy/rootfs/generated_files.h"

struct tools {
    /* The caller sets these. */
    struct arena *arena;
    struct mounts *mounts; /* with the user's planned; this adds `tools` and `home_links` */
    const struct sandbox_settings *settings;
    const guarded_path_vector *guarded;
    generated_file_vector *files;
    struct notices *notices;

    /* tools_plan() sets these. */
    string_vector roots;     /* the installations and the folders of single programs, in the PATH's order */
    string_vector variables; /* NAME=VALUE, for version managers that would look below HOME */
};

/* `command` is NULL for a sandbox that has none. */
void tools_plan(struct tools *tools, const char *command);
