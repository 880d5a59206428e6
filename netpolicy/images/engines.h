/* Asks a local container engine whether a tag has been built anew. Each stamp is a checksum of the answer,
 * which is not parsed. */
#pragma once

#include "base/error.h"

/* $DOCKER_HOST, or Docker's default. */
const char *docker_host(void);
bool docker_stamp(struct arena *arena, const char *name, const char **stamp, struct error *error);
bool podman_stamp(struct arena *arena, const char *reference, const char **stamp, struct error *error);
