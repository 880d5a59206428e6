/* Which package registries a project needs. */
#pragma once

#include "base/memory.h"

/* The names of the download presets that the project's lock files and manifests call for, each once. It goes
 * by their names alone, at the top and up to three folders down, and follows no link. A folder that cannot be
 * read calls for none. */
string_vector downloads_for_project(struct arena *arena, const char *folder);
