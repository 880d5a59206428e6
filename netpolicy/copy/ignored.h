/* Finds the changes that git ignores. A file that was copied is judged by the ignore rules at the start, and
 * a new file by the rules that the copy has now. */
#pragma once

#include "netpolicy/copy/review.h"

bool ignored_mark(struct review *review, struct error *error);
