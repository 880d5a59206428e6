/* What is planned differently for a sandbox on an image. Its command is the root of its user namespace. */
#pragma once

#include "netpolicy/sandbox/plan.h"
#include "netpolicy/sandbox/spec.h"

/* Fetches the image if the settings name one, and sets `plan->root.image`. Call it before the mounts are
 * planned. */
bool on_image_open(struct plan *plan, struct sandbox_spec *spec, struct error *error);
const char *on_image_working_directory(const struct plan *plan); /* or SANDBOX_WORKSPACE */
/* Call this after the survey. */
bool on_image_add_mounts(struct plan *plan, struct error *error);
/* Moves our settings for git aside, so that they add to the image's. */
void on_image_keep_git_settings(struct plan *plan);
void on_image_close(struct plan *plan); /* once the sandbox has ended, or its set-up has failed */
/* Writes the pairs for namespaces_map(). */
bool on_image_choose_ids(const struct plan *plan, struct id_pair *pairs, size_t *count, struct error *error);

/* In the first process: keeps only the capabilities that give power over the sandbox's own files and
 * processes. Init passes them on to each command. */
bool on_image_drop_privilege(const struct plan *plan, struct error *error);
