/* What the caller's own ssh would do for a host, as `ssh -G` tells it. */
#pragma once

#include "base/error.h"
#include "conf/model/ssh_target.h"

struct ssh_settings {
    struct ssh_target given;
    struct origin origin; /* after HostName and Port */
    struct slice listing; /* lines of "name value" */
};

/* `target` is [USER@]HOST[:PORT]. */
bool ssh_settings_read(struct arena *arena, const char *target, struct ssh_settings *settings,
                       struct error *error);
/* Each value of the setting, whose name is in lower case. */
string_vector ssh_settings_all(struct arena *arena, const struct ssh_settings *settings, const char *name);
const char *ssh_settings_get(struct arena *arena, const struct ssh_settings *settings,
                             const char *name);                                         /* or NULL */
const char *ssh_settings_url(struct arena *arena, const struct ssh_settings *settings); /* tcp://HOST:PORT */
/* The socket that IdentityAgent or else SSH_AUTH_SOCK names, or NULL. */
const char *ssh_settings_agent(struct arena *arena, const struct ssh_settings *settings);

/* Resolves a leading "~/", and makes a relative path absolute; a NULL base is the working directory. */
const char *ssh_path(struct arena *arena, const char *base, const char *path);
/* Runs a program from the caller's PATH, but none in a checkout. Afterwards `status`, which may be NULL, has
 * its wait status, or -1. */
bool ssh_run_tool(struct arena *arena, const char *const *arguments, struct slice *output, int *status,
                  struct error *error);
