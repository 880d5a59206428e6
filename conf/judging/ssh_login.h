/* Whether a profile lets a sandbox log in to a host by SSH. */
#pragma once

#include "base/url.h"
#include "conf/model/policy.h"

/* A login reaches all that the user's account can. So it fails if a rule limits git on the host, or denies a
 * part of it. */
bool ssh_login_check_limits(const struct profile *profile, const struct host *host, struct error *error);
/* Also requires the tunnel's rule. `url` is tcp://HOST:PORT, and `alias` is another name for the host, or
 * empty. */
bool ssh_login_check(const struct profile *profile, struct slice url, struct slice alias,
                     struct error *error);
