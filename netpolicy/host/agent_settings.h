/* Where the caller's coding agents keep their settings and logins on the host. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

#define AGENT_STATE_FILE ".claude.json" /* in the home folder; it has both logins and MCP servers */

/* A folder or file whose content an agent runs or obeys. */
struct agent_place {
    const char *path;  /* absolute; it need not exist, and may have links */
    const char *below; /* its name below the agent's folder: "" or "/a" */
};
typedef VECTOR(struct agent_place) agent_place_vector;

/* The agents' folders, AGENT_STATE_FILE, and the links at the top of a folder, as into a user's dotfiles. */
agent_place_vector agent_settings_places(struct arena *arena);
/* Adds the files and folders with logins and tokens that exist. */
void agent_settings_add_logins(struct arena *arena, string_vector *paths);
/* The files of settings that exist, and their backups. A user may have typed a token into one. */
string_vector agent_settings_files(struct arena *arena);

/* Both take a path below an agent's folder. The first is true of what no agent runs or takes settings from.
 */
bool agent_path_is_data(const char *below);
bool agent_path_is_checkout(const char *below);
