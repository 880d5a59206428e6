/* What --sign-commits and --ssh need, outside the sandbox and in it. signing.c and logins.c fill it in. */
#pragma once

#include "netpolicy/records/notices.h"
#include "netpolicy/rootfs/generated_files.h"
#include "ssh/permits.h"

#define SSH_OWN_FILES "/etc/ssh/netpolicy"

struct ssh_plan {
    struct arena *arena;
    struct notices *notices;
    generated_file_vector *files; /* the sandbox's */
    struct ssh_permits permits;
    const char *signing_agent;  /* the socket of the agent that has the signing key */
    string_vector login_agents; /* the same for each login */
    string_vector login_names;  /* each login's host as it was given, which may be an alias */
    const char *git_settings;   /* to go last in git's system settings, or NULL */
    const char *git_overrides;  /* for GIT_CONFIG_PARAMETERS, or NULL */
};

static inline bool ssh_plan_has_agent(const struct ssh_plan *plan) {
    return plan->permits.signing_key.length || plan->permits.logins.count;
}

/* Takes the key and the settings that the caller's git has in `folder`. If the caller does not sign with SSH,
 * that is an error only with `is_required`. After an error the plan is as it was. */
bool ssh_plan_signing(struct ssh_plan *plan, const char *folder, bool is_required, struct error *error);
/* `target` is [USER@]HOST[:PORT]. */
bool ssh_plan_login(struct ssh_plan *plan, const char *target, struct error *error);
