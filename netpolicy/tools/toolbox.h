/* The tools' mounts as they are collected, and the rules for what may be among them. Paths are canonical. */
#pragma once

#include "base/table.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/tools/tools.h"

struct toolbox {
    struct tools *tools;
    struct arena *arena;
    const char *home; /* the caller's, or NULL */
    int top;          /* the host's root folder */
    string_vector forbidden;
    struct table seen;
    string_vector environments; /* virtual environments, whose Python is mounted last */
};

void toolbox_open(struct toolbox *box, struct tools *tools);
/* Drops the mounts that would expose a guarded path, and adds the others to the plan. */
void toolbox_close(struct toolbox *box);

/* True the first time that it is asked about a path for one `purpose`, which is any address. */
bool toolbox_is_new(struct toolbox *box, const void *purpose, const char *path);
/* Whether the sandbox has this path already, from the system, the user's mounts or the tools'. */
bool toolbox_has(const struct toolbox *box, const char *path);
/* Whether a folder holds much else than one installation, as the home folder and ~/.local do. */
bool toolbox_is_shared(const struct toolbox *box, const char *folder);
/* Whether a clone or an earlier sandbox may have written what is at this path. */
bool toolbox_distrusts(const struct toolbox *box, const char *path);
bool toolbox_distrusts_links(const struct toolbox *box, const struct trace *trace);

/* Mounts a file or folder, or makes the same link, unless that is forbidden. */
void toolbox_add(struct toolbox *box, const char *path);
void toolbox_add_links(struct toolbox *box, const struct trace *trace);
void toolbox_add_link(struct toolbox *box, const char *place, const char *text);
/* `place` is relative to the sandbox's home folder. */
void toolbox_add_home_link(struct toolbox *box, const char *place, const char *text);
/* Covers a path. False if it is in none of the tools' mounts, or was covered before. */
bool toolbox_hide(struct toolbox *box, const char *path);
void toolbox_add_root(struct toolbox *box, const char *root);

/* What matches any of the shell patterns, which spaces separate, below `folder`. No link is followed. */
string_vector toolbox_match(const struct toolbox *box, const char *folder, const char *patterns);
void toolbox_add_matches(struct toolbox *box, const char *folder, const char *patterns);
