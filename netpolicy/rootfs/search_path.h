/* The sandbox's PATH. A search passes over a program that cannot start, and would silently run the next one
 * of that name. So a stub that says what to mount is put on the PATH between the two. */
#pragma once

#include "netpolicy/mounts/mount.h"

#define DISTRIBUTION_PATH "/usr/sbin:/usr/bin:/sbin:/bin"
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:" DISTRIBUTION_PATH

/* A program that also exists in a later folder of the PATH. */
struct namesake {
    const char *name;
    const char *next_place; /* that later folder */
    const char *complaint;  /* what its stub says; NULL if it can start in the sandbox */
};

struct path_folder {
    const char *path;  /* on the host; NULL for one that only the sandbox has */
    const char *place; /* NULL if it is not mounted */
    const char *stubs; /* or NULL */
    VECTOR(struct namesake) namesakes;
};

struct search_path {
    /* The caller sets these. */
    struct arena *arena;
    const struct mounts *mounts;
    const char *working_directory;

    VECTOR(struct path_folder) folders;
    const char *text; /* the value of PATH */
};

/* The launcher calls this. `given` is the PATH that the user set, or NULL to use the caller's. */
void search_path_plan(struct search_path *search, const char *given);
/* The sandbox's first process calls this once everything is mounted. Like search_path_plan(), it sets `text`.
 */
bool search_path_make_stubs(struct search_path *search, struct error *error);
/* What the program at this path says, if it is a stub; or NULL. */
const char *search_path_complaint(const struct search_path *search, const char *path);
