/* Files with credentials that lie among a tool's code.
 *
 * An installation has up to a million files that its package manager downloaded, which cannot be searched at
 * each launch. So the search covers the places where a user puts a file of their own. */
#pragma once

#include "netpolicy/tools/toolbox.h"

bool private_file_is_named(const char *name);
void private_files_hide_at_top(struct toolbox *box, const char *folder);
/* Hides those at the top of a mounted part of an installation, and at the top of its global npm packages. */
void private_files_hide_near(struct toolbox *box, const char *part);
/* Hides those at the top of the npm package that has this program, or anywhere in it but its dependencies. */
void private_files_hide_in_package(struct toolbox *box, const char *program, bool is_thorough);
