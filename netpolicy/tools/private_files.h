/* Files with credentials that lie among a tool's code.
 *
 * An installation has up to a million files that its package manager downloaded, which cannot be searched at
 * each launch. So the search covers the places where a user puts a file of their own. */
#pragma once

#include "netpolicy/tools/toolbox.h"

bool private_file_is_named(const char *name);
void private_file_hide(struct toolbox *box, const char *path);
void private_files_hide_at_top(struct toolbox *box, const char *folder);
/* Hides those at the top of a mounted part of an installation, and of the packages in it. */
void private_files_hide_near(struct toolbox *box, const char *part);
/* Hides those anywhere in a folder of an npm package, but not in its dependencies. */
void private_files_hide_throughout(struct toolbox *box, const char *package);
/* Hides those at the top of the npm package that has this program, or throughout it. */
void private_files_hide_in_package(struct toolbox *box, const char *program, bool is_thorough);
