/* Gets an image as an OCI layout. */
#pragma once

#include "netpolicy/images/reference.h"

/* Makes the layout `name` in the work folder, with one image that has LAYOUT_TAG. */
bool fetch_layout(const struct work *work, const struct reference *reference, const char *name,
                  struct error *error);
/* The same from one of the store's layouts, whose blobs it shares by hard links. */
bool fetch_linked_layout(const struct work *work, const char *layout, const char *name, struct error *error);
