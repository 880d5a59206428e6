/* Brings a copy's changes into the user's folders, whole or not at all, and says what it did. */
#pragma once

#include "netpolicy/copy/review.h"

/* `operands` names the paths to bring, and ends with NULL. If it is empty, everything is brought. The copy
 * must be locked. */
bool accept_changes(struct review *review, char *const *operands, struct error *error);
