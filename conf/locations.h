/* Where files are when the policy does not say: the XDG folders, or the system's for root. */
#pragma once

#include "base/memory.h"

const char *location_home(void); /* NULL if unknown */
/* In the order of search. Never the working directory, which may be an untrusted checkout. */
string_vector location_policies(struct arena *arena);

/* These are NULL for a user without a home folder. */
const char *location_state(struct arena *arena);
const char *location_audit(struct arena *arena);
const char *location_control(struct arena *arena);
