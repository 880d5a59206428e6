/* Names that mean something in a project. Each list ends with NULL. */
#pragma once

#include "base/folder.h"
#include "base/slice.h"

#define AGENT_WORKTREES "/.claude/worktrees" /* it holds checkouts, not settings */

/* Editors, agents and git hook managers run commands that these files and folders name, and a
 * launch obeys the last. */
extern const char *const project_settings[];
/* These hold credentials in a git folder. */
extern const char *const git_credential_stores[];

/* Whether some file system takes `name` for `plain`, which is ASCII. File systems may ignore letter case,
 * dots and spaces at the end, and invisible characters, and may fold a few other letters to ASCII ones. */
bool name_may_mean(const char *name, const char *plain);
/* Whether name_may_mean() holds for any name on the list. */
bool name_is_listed(const char *const *names, const char *name);
/* .git and .envrc, which are obeyed wherever they are. */
bool name_is_always_obeyed(const char *name);
bool name_is_project_settings(const char *name);
/* A backup or a swap file. */
bool name_is_editors_copy(const char *name);
/* Files like .env, which usually hold keys. */
bool name_is_env_file(const char *name);
/* Whether a folder on this path is one that a package manager or a build fills, such as node_modules. */
bool path_is_in_dependencies(const char *path);
/* Finds an entry by name_may_mean(), or returns NULL. An entry with exactly this name is preferred. */
struct entry *entries_find_any_case(const entry_vector *entries, const char *name);
