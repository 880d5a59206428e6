/* The sandbox's PATH. A search passes over a program that cannot start, and would silently run the next of
 * that name. So a stub that says what to mount comes between the two. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* A program of which a later folder of the PATH has another. */
struct namesake {
    const char *name;
    const char *next_place; /* that folder */
    const char *complaint;  /* if it cannot start in the sandbox */
};

struct path_folder {
    const char *path;       /* on the host; NULL for one that only the sandbox has */
    const char *place;      /* NULL if it is not mounted */
    const char *stubs;      /* or NULL */
    const char *toolchains; /* that its programs need and the sandbox lacks; or NULL */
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

/* In the launcher. `given` is the PATH that the user set, or NULL for the caller's. */
void search_path_plan(struct search_path *search, const char *given);
/* In the sandbox's first process, once all is mounted. Both set `text`. */
bool search_path_make_stubs(struct search_path *search, struct error *error);
/* What the program at this path says, if it is a stub; or NULL. */
const char *search_path_complaint(const struct search_path *search, const char *path);
