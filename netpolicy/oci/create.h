/* Changes a bundle's config.json, so that the container that the runtime makes from it is a sandbox. */
#pragma once

#include "netpolicy/oci/call.h"

bool create_prepare(const struct call *call, const char *record, struct error *error);
