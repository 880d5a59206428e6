/* The dummy values that a sandbox finds in the variables where its clients look for a key. */
#pragma once

#include "conf/loading/loader.h"

/* Adds to the profile that is being read. The first value given for a variable stays. */
void placeholder_add(struct loader *loader, struct slice name, const char *value);
bool placeholder_is_set(struct loader *loader, struct slice name);
/* Reads NAME or NAME=VALUE. It has no slot. */
value_reader read_placeholder;
