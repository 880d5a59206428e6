/* Private to import.c and the steps that it runs. */
#pragma once

#include "netpolicy/agent/import.h"

#define PROJECT_MARK "{project}"

bool settings_import(struct import *import, struct error *error);
bool files_import(struct import *import, struct error *error);
/* Takes the credentials out of a map of MCP servers, and gives the proxy rules that add them again. A server
 * that cannot work in a sandbox is removed. `file` is for notices. */
void servers_import(struct import *import, struct value *servers, const struct settings_rule *rule,
                    const char *file);

/* The paths below the home folder that a pattern stands for. Its last name may have a *, and then only the
 * user's files match. {project} is the project's path with a dash for each character but letters and digits.
 */
string_vector import_match(const struct import *import, const char *pattern);

/* Appends the text without credentials, and with the paths that the sandbox has for the copied files. Returns
 * whether it had a credential. */
bool import_clean_text(const struct import *import, struct slice text, enum credential_search search,
                       struct buffer *out);
