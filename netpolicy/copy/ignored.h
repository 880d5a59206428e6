/* Finds the changes that git ignores: by the rules at the start for a file that was there, and by the copy's
 * own for a new one. */
#pragma once

#include "netpolicy/copy/review.h"

bool ignored_mark(struct review *review, struct error *error);
