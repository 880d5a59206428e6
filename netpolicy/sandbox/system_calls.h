/* The system calls that would lead out of a sandbox past its namespaces. */
#pragma once

#include "base/error.h"

/* `writes_as_another_user`: a writable mount is idmapped, so a setuid file there would be its owner's. */
bool system_calls_restrict(bool writes_as_another_user, struct error *error);
