#pragma once

#include "base/address.h"

/* Whether packets to this address stay on this machine. It asks the routing table and sends nothing.
 * When that cannot be asked the answer is yes, the more guarded one. */
bool address_is_own(const struct address *address);
