/* Docker's daemon, where it runs with its usual socket and pid file. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct dockerd {
    const char *folder;          /* of its socket and its pid file */
    pid_t pid;                   /* 0 if it is not running */
    const char *settings;        /* its --config-file, or NULL */
    const char *default_runtime; /* its --default-runtime, or NULL */
    bool has_runtime_flag;
};

/* `folder` may be NULL, which finds none. */
struct dockerd dockerd_find(struct arena *arena, const char *folder);

/* The JSON object of the runtimes that it has now; empty if it does not answer. */
struct slice dockerd_runtimes(struct arena *arena, const struct dockerd *daemon);

/* Asks it to read its settings again, which it does a moment later. No container stops for that. */
bool dockerd_reload(const struct dockerd *daemon, struct error *error);
