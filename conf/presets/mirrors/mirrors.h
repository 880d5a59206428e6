/* Where the caller's package tools download from, by their own settings. */
#pragma once

#include "conf/presets/findings.h"

struct mirror {
    const char *url;       /* with no slash at the end */
    struct secret *secret; /* or NULL */
    struct auth auth;
};

typedef VECTOR(struct mirror) mirror_vector;

/* Also gives sandboxes the tool's settings, with no credential in them. */
bool mirrors_find(struct loader *loader, const char *tool, mirror_vector *mirrors);

/* The rest is for the finders. A finding is a URL, or for one with a token "URL\nKEY\nSOURCE": the key in an
 * npmrc, and that file or else "$VARIABLE". */

enum {
    TOOL_SETTINGS_LIMIT = 1024 * 1024
};

finder npm_find_mirrors;
finder apt_find_mirrors;
finder conda_find_mirrors;

/* Without user, password and final slashes. NULL if it is not http:// or https://. */
const char *mirror_url(struct loader *loader, struct slice text);
/* A missing file is empty. The text lives in the loader's scratch arena. */
bool mirror_read_settings(struct loader *loader, const char *path, struct slice *text);
/* Sets errno to ENOENT if the tool is not installed. */
bool mirror_ask_tool(struct loader *loader, const char *const *arguments, struct slice *text);
void mirror_make_file(struct loader *loader, const char *path, struct slice text);
