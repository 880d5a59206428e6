/* A container engine that can be told of netpolicy-oci. */
#pragma once

#include "netpolicy/engines/file_change.h"

#define WRAPPER_NAME "netpolicy-oci"

struct registration {
    struct arena *arena;
    const char *name; /* of the runtime; NULL to undo all that lead to this wrapper */
    const char *wrapper;
    string_vector arguments; /* the wrapper's */
    bool undoes;
    bool is_rootless;
    const char *settings; /* /etc, or the user's folder of settings */

    file_change_vector changes; /* in the order in which they must be made; some may be empty */
    void *engines_own;          /* from plan() to apply() */
};

struct engine {
    const char *name;
    const char *title;
    const char *program; /* which shows that it is installed */
    /* Fills in `changes`, and changes nothing. */
    bool (*plan)(struct registration *registration, struct error *error);
    /* Makes the changes, and sees that the engine follows them. */
    bool (*apply)(const struct registration *registration, struct error *error);
};

extern const struct engine docker_engine;
extern const struct engine podman_engine;
