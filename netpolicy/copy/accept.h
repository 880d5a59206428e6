/* Brings a copy's changes into the user's folders, whole or not at all, and says what it did. */
#pragma once

#include "netpolicy/copy/review.h"

/* `operands` ends with NULL; without any, all is meant. The copy must be locked. */
bool accept_changes(struct review *review, char *const *operands, struct error *error);
