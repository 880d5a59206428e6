/* Git appends to a ref's log through any link, so the sandbox cannot have the real logs. It has copies, which
 * are kept the same in both directions. Only files and folders cross. */
#pragma once

#include "netpolicy/git/shadow.h"

/* Each log that has changed on either side; if on both, the sandbox's counts. False if some could not cross.
 */
bool logs_carry(struct shadow *shadow);
