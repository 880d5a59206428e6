/* The files that a container gets from us: its resolver's settings, the CA, and those of presets. They are
 * mounted, so the image stays as it is. */
#pragma once

#include "netpolicy/oci/links_inside.h"
#include "netpolicy/sandbox/spec.h"
#include "netpolicy/values/value.h"

/* Takes out the mounts of an earlier `create` from the same bundle. */
void container_files_forget(struct arena *arena, struct value *config);

/* Writes the files in the record and adds their mounts. `links` gets the paths that links_inside_make() is to
 * make. */
bool container_files_add(struct arena *arena, struct value *config, const char *record,
                         const struct sandbox_spec *spec, const struct control_message *trust,
                         struct links_inside *links, struct error *error);
