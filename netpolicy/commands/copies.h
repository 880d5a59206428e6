/* What `diff`, `accept` and `discard` do. Each reports its own failure. */
#pragma once

#include <stdbool.h>

bool copy_show(const char *name, bool is_stat, bool is_json);
bool copy_accept(const char *name, char *const *paths);
bool copy_discard(const char *name);
