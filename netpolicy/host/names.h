/* Names that mean something in a project. Each list ends with NULL. */
#pragma once

#include "base/folder.h"
#include "base/slice.h"

#define AGENT_WORKTREES "/.claude/worktrees" /* no settings, though it is among them */

/* Editors, agents and git hook managers run what these say. */
extern const char *const project_settings[];

/* Whether some file system takes `name` for `plain`, which is ASCII. They ignore letter case, dots and spaces
 * at the end, and invisible characters, and fold a few other letters to ASCII ones. */
bool name_may_mean(const char *name, const char *plain);
/* The same for each of a list. */
bool name_is_listed(const char *const *names, const char *name);
bool name_is_project_settings(const char *name);
/* A backup or a swap file. */
bool name_is_editors_copy(const char *name);
/* Files like .env, which usually hold keys. */
bool name_is_env_file(const char *name);
/* Whether a folder on this path is one that a package manager or a build fills, such as node_modules. */
bool path_is_in_dependencies(const char *path);
/* As a file system that ignores letter case would find it. One with the very name comes first. */
struct entry *entries_find_any_case(const entry_vector *entries, const char *name);
