/* Links to our files, made in a container's root before any of its processes runs. The image is hostile, so
 * each path is resolved inside that root, and with the rights of one of the container's users. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <sys/types.h>

#define CERTIFICATE_FOLDER "/etc/ssl/certs"

struct links_inside {
    const char *root;    /* as the container's first process sees it before it moves there */
    const char *home;    /* or NULL, for the one in the image's /etc/passwd */
    const char *user;    /* a number */
    string_vector paths; /* in CERTIFICATE_FOLDER, starting with ~/, or git's settings */
};

/* Where the content of such a path lies, below the folder of our files. */
const char *links_inside_place(struct arena *arena, const char *path);

/* A path in the home folder is left out if something is there, or if that folder is missing or read-only. */
bool links_inside_make(const struct links_inside *links, pid_t container, struct error *error);
