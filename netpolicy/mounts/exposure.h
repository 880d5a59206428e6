/* Whether a mount would put one of the proxy's files within the sandbox's reach.
 *
 * Such a launch is refused, not patched up: a cover over a file or folder is lost as soon as someone on
 * the host replaces what it covers, which is just how editors save and how secrets rotate. The
 * exception is a file like .env, which any mount hides, and whose cover the watcher puts back. */
#pragma once

#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"

struct programs {
    const char *launcher;
    const char *proxy;
};

struct guarded_path {
    const char *path;
    const char *what;
    bool holds_agents_homes;
    bool may_be_read;
    bool is_never_covered; /* as in a container, whose mounts get no survey */
};
typedef VECTOR(struct guarded_path) guarded_path_vector;

bool exposure_check(struct arena *arena, const struct mounts *mounts, const guarded_path_vector *paths,
                    const struct programs *programs, struct error *error);
/* The user did not ask for a tool's mount, so one that would show a path is dropped, with a notice. */
void exposure_drop_tools(struct arena *arena, struct mounts *mounts, const guarded_path_vector *paths,
                         struct notices *notices);
/* Checks the files like .env, which exposure_check() leaves until the survey has planned their covers. */
bool exposure_check_covered(struct arena *arena, struct mounts *mounts, const guarded_path_vector *paths,
                            struct error *error);
/* Checks a path that a new policy names while the sandbox runs. `start` is when the command started, or zero
 * if it has not. */
bool exposure_check_path(const struct mounts *mounts, const struct timespec *start,
                         const struct guarded_path *guarded, struct error *error);
