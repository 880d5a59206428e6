/* The folder that we keep for each container from `create` to `delete`. It is in memory, so a reboot clears
 * it. */
#pragma once

#include "netpolicy/oci/call.h"

#define RECORD_FILES "/files"         /* what the container sees at IMAGE_OWN_FILES */
#define RECORD_VARIABLES "/variables" /* the changes to the environment of each of its processes */
#define RECORD_NETWORK "/network"     /* a link to nothing, whose text names the guarded namespace */
#define RECORD_LOCK "/lock"           /* the holder has it */

/* Whether the engine is an ordinary user's, even if it is root in a user namespace. */
bool engine_is_rootless(void);

/* These two return NULL on error. */
const char *container_record_top(struct arena *arena, struct error *error);
const char *container_record_path(const struct call *call, const char *id, struct error *error);

/* Makes it empty. It fails if a container with this id still has its holder. */
bool container_record_make(const char *record, struct error *error);
bool container_record_has_holder(const char *record);
void container_record_remove(const char *record);
