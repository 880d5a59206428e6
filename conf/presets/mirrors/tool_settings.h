/* What the finders of npm's, apt's and conda's mirrors share.
 *
 * A finder reports each mirror as its URL. If the mirror has a token, it reports "URL\nKEY\nSOURCE": KEY is
 * the token's key in an npmrc, and SOURCE is that file or "$VARIABLE". */
#pragma once

#include "conf/loading/loader.h"

enum {
    TOOL_SETTINGS_LIMIT = 1024 * 1024
};

/* Returns the URL without its user, password and final slashes, or NULL if it is not http:// or https://. */
const char *mirror_url(struct loader *loader, struct slice text);
/* A missing file is empty. The text lives in the loader's scratch arena. */
bool mirror_read_settings(struct loader *loader, const char *path, struct slice *text);
/* Sets errno to ENOENT if the tool is not installed. */
bool mirror_ask_tool(struct loader *loader, const char *const *arguments, struct slice *text);
void mirror_make_file(struct loader *loader, const char *path, struct slice text);
