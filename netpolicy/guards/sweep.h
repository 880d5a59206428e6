/* No mount can keep a sandbox from making a repository, or an editor's settings, under a new name. So once it
 * has ended, those that could run code on the host are set aside. */
#pragma once

#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

struct sweep {
    const fact_vector *facts;
    const struct fact *mount;
    int top;
    struct notices *notices;
    bool is_late; /* the run ended in a crash, and the user may have worked here since */
};

/* Adds a notice of the kind NOTICE_FAILED if it could not look everywhere, or could not set something aside.
 */
void sweep_mount(const struct sweep *sweep);
/* Whether all that is at this path in the mount is from a commit of the user's. It changes nothing. */
bool sweep_vouches_for(const struct sweep *sweep, const char *path);
/* Tells the user of something that was set aside, or of why it was not. Returns `is_done`. */
bool sweep_report(struct notices *notices, bool is_done, const char *path, const char *why);
