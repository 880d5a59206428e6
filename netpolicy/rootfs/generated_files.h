/* The text files that the launcher makes for the sandbox's root. */
#pragma once

#include "conf/model/policy.h"

/* Adds the text to the file with this path, or to a new one. */
void generated_files_add(struct arena *arena, generated_file_vector *files, const char *path,
                         struct slice text);
