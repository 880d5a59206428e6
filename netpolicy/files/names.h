/* Names that mean something in a project. Each list ends with NULL. */
#pragma once

#include "base/slice.h"

/* Editors, agents and git hook managers run what these say. */
extern const char *const project_settings[];

/* In any letter case, since a file system may ignore it. */
bool name_is_listed(const char *const *names, const char *name);
/* Files like .env, which usually hold keys. */
bool name_is_env_file(const char *name);
/* Whether a folder on this path is one that a package manager or a build fills, such as node_modules. */
bool path_is_in_dependencies(const char *path);
