/* Has umoci unpack a layout, in the jail. */
#pragma once

#include "netpolicy/images/store.h"

/* Makes the folder `name` in the work folder, with the files in "root" and their size in the link "size".
 * With the roots of an image as `base`, "root" gets only what the layout changes there, as a layer for an
 * overlay. */
bool unpack_layout(const struct work *work, const char *layout, string_vector base, const char *name,
                   struct error *error);
