/* Private to conf/: the presets of `policy_source.optional_presets`. */
#pragma once

#include "conf/loading/loader.h"

/* Adds to the profile those that it lacks. One that fails becomes a note, and is no problem. */
void optional_presets_add(struct loader *loader);
