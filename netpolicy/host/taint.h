/* A key that a sandbox chose would send the user's data to someone else's account. So a file named .env that
 * a sandbox could have written gets an extended attribute, which stays through edits in place, and presets
 * take no key from it. */
#pragma once

#include <stdbool.h>

#define TAINT_ATTRIBUTE "user.netpolicy.untrusted"

/* The only name under which presets look for keys, as a folder that ignores letter case would find it. */
bool name_is_searched_for_keys(const char *name);
/* Taints a regular file, whatever its mode. */
void taint_add(int folder, const char *name);
/* For a file that we have just made, with this name to be. It does nothing if no keys are sought there. */
void taint_new_file(int file, const char *name);
