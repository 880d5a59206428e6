/* Where the caller's package tools download from, by their own settings. */
#pragma once

#include "conf/presets/mirrors/tool_settings.h"

struct mirror {
    const char *url;       /* with no slash at the end */
    struct secret *secret; /* or NULL */
    struct auth auth;
};

typedef VECTOR(struct mirror) mirror_vector;

/* Also adds the tool's settings, without their credentials, to the files of the profile's sandboxes. */
bool mirrors_find(struct loader *loader, const char *tool, mirror_vector *mirrors);
