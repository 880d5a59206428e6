/* Where files are when the policy does not say: the XDG folders, or the system's for root. */
#pragma once

#include "base/error.h"

const char *location_home(struct arena *arena); /* NULL if unknown */
/* The default policy files, in the order of search. None is in the working directory, which may be an
 * untrusted checkout. */
string_vector location_policies(struct arena *arena);

/* Each may be NULL for a user without a home folder. */
struct locations {
    const char *audit;
    const char *control;
    const char *state;
};

struct locations location_defaults(struct arena *arena);

/* Where netpolicy keeps copies and the records of runs; NULL for a user without a home folder. */
const char *location_launcher_state(struct arena *arena);

const char *location_agent_homes(struct arena *arena); /* below that, or NULL */
const char *location_agents(struct arena *arena);      /* the folder of the user's own agents, or NULL */
/* With ~ for the home folder, for messages. */
const char *location_shorten(struct arena *arena, const char *path);
/* The home folder and the folders above it never count as a project, even if they hold a .git. */
bool location_may_be_project(const char *folder);
/* Makes a folder at or below location_launcher_state(). Other users may traverse root's folders, since git
 * runs in a copy as the copy's owner. */
bool location_make_launcher_folder(const char *path, struct error *error);

/* The outermost checkout around the working directory, or else that directory; NULL if it is the home folder
 * or above. */
const char *location_project(void);
/* The absolute entries of PATH as they are spelt, whether they exist or not, and /usr/bin. Those that lead
 * into or through the working directory or the checkout around it, which may be untrusted, are left out. So
 * are a checkout's active virtual environment and any node_modules/.bin. The list is made once, so nothing
 * that a sandbox does later can bring an entry back. */
const string_vector *location_path_folders(void);
/* The folders of location_path_folders() that exist, as a value for PATH. */
const char *location_trusted_path(struct arena *arena);
