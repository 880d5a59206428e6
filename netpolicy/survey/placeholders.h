/* Only what exists can be covered. So where git would obey a file or folder that is missing, an empty one
 * keeps its place while sandboxes run. */
#pragma once

#include "netpolicy/survey/findings.h"

/* Makes what is missing of the cover's path. If a file stands in the way, the cover moves to that file. On a
 * read-only file system the cover is not needed, and its path becomes NULL. */
bool placeholder_make(const struct findings *findings, struct cover *cover, struct error *error);
