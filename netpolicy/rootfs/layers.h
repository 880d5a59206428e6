/* The root of a sandbox that runs on an image is an overlay of three layers.
 *
 * - The writable layer has only what the sandbox writes. It is in a tmpfs, which enforces the size, or on
 * disk if there is no limit.
 * - The middle layer has our mount points, and links to our generated files, which are in IMAGE_OWN_FILES.
 * - The image is shared with other sandboxes, and never changed. That of a snapshot has several parts.
 *
 * The image is hostile. A folder in the middle layer hides any link or odd file that the image has at its
 * path, so no step of the set-up follows the image's links or opens its files. The sandbox cannot rename such
 * a folder either.
 *
 * The sandbox's first process calls these in this order, in the plain root that it has built. */
#pragma once

#include "conf/model/sandbox_settings.h"
#include "netpolicy/mounts/mount.h"

/* Where the plan mounts the folder for a writable layer that is on disk, and each of the image's roots. */
#define LAYERS_STORE "/.layers/store"
const char *layers_place_of(struct arena *arena, size_t index, size_t part_count);

bool layers_begin(const struct sandbox_settings *settings, size_t part_count, struct error *error);
bool layers_image_has(const char *path);
bool layers_add_file(const char *path, mode_t mode, struct slice content, struct error *error);
bool layers_add_link(const char *text, const char *path, struct error *error);
/* Mounts the overlay on IMAGE_ROOT, with a place for each of `mounts`. */
bool layers_mount(const struct sandbox_settings *settings, size_t part_count, const mount_vector *mounts,
                  const char *working_directory, struct error *error);
/* The top folder of the writable layer, which outlasts the sandbox while it is open; or -1. */
int layers_open_writable(struct error *error);

/* Under sandbox.noexec or sandbox.commands only image_private_folders are writable, since either would be
 * got round by writing over a program. */
bool layers_are_locked(const struct sandbox_settings *settings);
