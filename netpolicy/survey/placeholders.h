/* Only what exists can be covered. So where git would obey a file or folder that is missing, an empty one
 * keeps its place while sandboxes run. */
#pragma once

#include "netpolicy/survey/findings.h"

/* May change the cover to one of what stands in the way, or take its path if it is not needed. */
bool placeholder_make(const struct findings *findings, struct cover *cover, struct error *error);
