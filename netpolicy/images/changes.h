/* Turns the writable layer of a sandbox's overlay into an OCI layer. The sandbox may be changing it
 * meanwhile.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/images/authority.h"

#define PACK_COMMAND "pack-layer"

struct changes {
    int folder;
    int archive;
    struct authority authority;
    struct buffer notices; /* what was left out or changed; each ends with a NUL */
};

bool changes_pack(struct changes *changes, struct error *error);
