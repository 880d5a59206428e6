/* Under --ask, a name that no rule has gets an address of its own, so that a plain TCP connection to it can
 * be named in a question. One loop may answer the look-up and another take the connection, so the loops share
 * these. */
#pragma once

#include "base/url.h"

/* Once a sandbox has used up its addresses, this gives the one that stands for many names. */
struct address stand_in_for(const char *sandbox, const struct host *host);
bool stand_in_name(const char *sandbox, const struct address *address, struct host *host);
void stand_ins_forget(const char *sandbox);
