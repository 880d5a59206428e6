#pragma once

#include "base/address.h"

/* Whether packets to this address stay on this machine. It asks the routing table and sends nothing.
 * False, with errno set, if it cannot ask. */
bool own_address_check(const struct address *address, bool *is_own);
