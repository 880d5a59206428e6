/* Keeps files like .env from the sandbox. */
#pragma once

#include "netpolicy/survey/findings.h"

/* Covers the file, unless the sandbox can write to the mount and the file has exactly its committed content.
 */
void env_file_cover(const struct findings *findings, const struct finding *file);
